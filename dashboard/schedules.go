package dashboard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/scheduler"
)

// mostWithOutcomes is how many schedules show how each past run ended, which takes a read for each run.
// A search brings any other to the top.
const mostWithOutcomes = 5

type scheduleCard struct {
	weir.ScheduleStatus
	Outcomes map[string]string // by run; nil if they were not read
}

func (d *dashboard) schedules(v *view) (list[scheduleCard], error) {
	all, err := d.q.Schedules(v.ctx)
	cards := lists.Map(all, func(s weir.ScheduleStatus) scheduleCard { return scheduleCard{ScheduleStatus: s} })
	shown := narrow(v, cards, func(s *scheduleCard) string { return s.Name })
	for i := 0; i < len(shown.Rows) && err == nil; i++ {
		card := &shown.Rows[i]
		slices.Reverse(card.History)
		if i < mostWithOutcomes {
			card.Outcomes, err = d.outcomes(v, card.History)
		}
	}
	return shown, err
}

func (d *dashboard) outcomes(v *view, history []weir.ScheduleEntry) (map[string]string, error) {
	outcomes := map[string]string{}
	for _, entry := range history {
		progress, err := scheduler.RunProgress(v.ctx, private.Of(d.q).Node.Store, entry.Run)
		if err != nil {
			return nil, err
		}
		outcomes[entry.Run] = cmp.Or(string(progress.Outcome), "pruned")
	}
	return outcomes, nil
}

// specText says what a task of a schedule does: its command, or else its payload.
func specText(spec weir.Spec) string {
	command, err := exectask.Parse(spec.Payload)
	if spec.Type != exectask.Type || err != nil {
		return line(string(spec.Payload))
	}
	return line(strings.Join(lists.Map(command.Argv, func(arg exectask.Arg) string {
		if arg == "" || strings.ContainsFunc(string(arg), unicode.IsSpace) {
			return strconv.Quote(string(arg))
		}
		return string(arg)
	}), " "))
}
