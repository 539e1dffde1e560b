// Package alert sends alerts about dead letters, outages and other problems. It polls
// the store, so it sees what any worker did and slows none of them. The store
// also holds what has been sent, so only one process sends each alert.
package alert

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
)

const maxLines = 10

// An Alert reports what has changed since the last one.
type Alert struct {
	Text string `json:"text"` // all of it, for people
	alertstate.News
	Causes   []weir.DeadLetters `json:"causes,omitzero"`   // the largest groups, old and new
	Failures []Failure          `json:"failures,omitzero"` // the latest of the new ones
}

// A Failure is a dead letter.
type Failure struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Error  string `json:"error"`
	Output string `json:"output,omitzero"` // the end of what its last attempt wrote
}

func (a *Alert) describe() string {
	var lines []string
	for _, t := range a.Began {
		line := task.FirstLine(t.Reason)
		if t.Kind != alertstate.Problem { // whose reason starts with its title
			line = t.Name() + ": " + line
		}
		lines = append(lines, line)
	}
	for _, t := range a.Ended {
		lines = append(lines, fmt.Sprintf("%s is over, after about %s", t.Name(), duration.Rough(max(t.Until.Sub(t.Since), time.Second))))
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	if a.DeadLetters > 0 {
		line := fmt.Sprintf("new dead letters: %d", a.DeadLetters)
		if len(a.Causes) > 0 && a.DeadLetters > int64(len(a.Failures)) {
			line += fmt.Sprintf("; the commonest error of all is that of task %s: %s", a.Causes[0].Example, task.FirstLine(a.Causes[0].Error))
		}
		lines = append(lines, line)
	}
	for _, f := range a.Failures {
		lines = append(lines, fmt.Sprintf("task %s: %s", f.ID, task.FirstLine(f.Error)))
		for line := range strings.Lines(f.Output) {
			lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
		}
	}
	return "Weir: " + strings.Join(lines, "\n")
}
