package dashboard

import "github.com/weirqueue/weir"

// problemLink is the address of the page that shows more of a problem. It is empty if none does.
func problemLink(p weir.Problem) string {
	switch p.Kind {
	case weir.ProblemWorker:
		return to("workers", "name", p.Subject)
	case weir.ProblemDependency:
		return to("dependencies", "name", p.Subject)
	case weir.ProblemUnhandled:
		if p.Subject == "" {
			return to("workers")
		}
		return to("tasks", "type", p.Subject)
	case weir.ProblemStuck, weir.ProblemStranded:
		return to("task", "id", p.Subject)
	case weir.ProblemSchedule:
		return to("schedules", "name", p.Subject)
	case weir.ProblemBacklog, weir.ProblemPressure, weir.ProblemFailing, weir.ProblemRefused, weir.ProblemPaused:
		return to("queues", "name", p.Subject)
	case weir.ProblemDeadLetters:
		return to("dead-letters")
	case weir.ProblemSettings:
		return to("settings")
	default:
		return ""
	}
}
