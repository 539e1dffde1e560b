package dashboard

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/problem"
	"github.com/weirqueue/weir/internal/task"
)

var functions = template.FuncMap{
	"to": to, "key": digest, "asset": assetLink, "random": rand.Text,
	"number": humanize.Comma, "short": short, "percent": percent, "millis": millis, "plural": plural,
	"tone": toneOf, "pressure": problem.PressureText, "spec": specText, "problemLink": problemLink, "line": line, "join": strings.Join, "states": weir.States,
	"dead":  func(c weir.Counts) int64 { return c[weir.DeadLettered] },
	"int64": func(n int) int64 { return int64(n) }, "float": func(n int64) float64 { return float64(n) },
	"interval": func(ms int64) string { return duration.Format(duration.FromMillis(ms)) },
	"latency":  fineMillis,
	"first":    func(n int, all []weir.Dependency) []weir.Dependency { return all[:min(n, len(all))] },

	"pause": pauseButton, "cancel": cancelButton, "replay": replayButton, "newKey": newKeyButton, "replayCause": replayCauseButton,
	"edit": editButton, "runNow": runNowButton, "set": setButton, "unset": unsetButton, "limitRate": limitRateButton,
	"signal": signalButton, "startOver": startOverButton, "replayAll": replayAllButton, "mark": markButtons, "scheduleButtons": scheduleButtons,
}

// A tone is a class that gives an element its colour. The text always says the same, for those who cannot see it.
type tone string

const (
	good  tone = "good"
	busy  tone = "busy"
	warn  tone = "warn"
	bad   tone = "bad"
	later tone = "later"
	quiet tone = "quiet"
)

// tones has the states of tasks, dependencies and queues, the outcomes of attempts, and the severities of problems.
var tones = map[string]tone{
	"succeeded": good, "handled": good, "healthy": good, "active": good, "done": good, "received": good, "sent": good,
	"running": busy, "unfinished": busy, "replayed": busy,
	"scheduled": later, "blocked": later, "deferred": later, "waiting": later,
	"retrying": warn, "interrupted": warn, "throttled": warn, "paused": warn, "partly-held": warn, "half-open": warn, "marked-down": warn, "pressure": warn,
	"dead-lettered": bad, "failed": bad, "timed-out": bad, "panicked": bad, "crashed": bad, "expired": bad, "rejected": bad,
	"down": bad, "failing": bad, "open": bad, "critical": bad, "dead": bad, "frozen": bad, "stuck": bad,
	"override": warn, "edited": later, "error": bad, "warning": warn, "info": later,
}

// toneOf takes anything that prints as a word.
func toneOf(word any) tone { return cmp.Or(tones[fmt.Sprint(word)], quiet) }

// short writes a number to three digits or so: 0.05, 12.5, 980, 1.2k, 5M.
func short(n float64) string {
	units := []string{"", "k", "M", "G"}
	for ; n >= 999.5 && len(units) > 1; units = units[1:] {
		n /= 1000
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64) // it was just written
	return strconv.FormatFloat(math.Round(rounded*1000)/1000, 'f', -1, 64) + units[0]
}

func percent(share float64) string {
	if share > 0 && share < 0.01 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func millis(ms int64) string { return duration.Rough(duration.FromMillis(ms)) }

func fineMillis(ms float64) string {
	if ms < 1000 {
		return short(ms) + "ms"
	}
	return millis(int64(ms))
}

func elapsed(d time.Duration) string { return fineMillis(max(d, 0).Seconds() * 1000) }

func plural(n int64, noun string) string { return english.Plural(int(n), noun, "") }

// line is as much of a text as a row of a table has room for.
func line(text string) string { return task.Clean(task.FirstLine(text), 300) }
