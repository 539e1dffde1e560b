package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/batchrun"
	"github.com/weirqueue/weir/internal/cli/progress"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
)

// A runReport says how a run of workers went.
type runReport struct {
	weir.Summary
	ElapsedMs int64              `json:"elapsedMs"`
	Workers   int                `json:"workers"`
	Errors    []progress.Failure `json:"errors"`    // the commonest
	Truncated int64              `json:"truncated"` // how many results were cut
	Batch     *batchrun.Run      `json:"batch,omitzero"`

	tracker        *progress.Tracker
	unhandled      []string // types that were left for want of a handler
	onlyStranded   bool     // all that is left is blocked by failures of other runs
	cutShort       bool     // a map did not read all of its input, or did not print all of its output
	keptOpen       bool     // the batch will be resumed, though its tasks may all have ended
	givenUp        bool     // the batch will not be resumed
	failedChildren bool     // the lines that a map has left all wait for children that have failed
}

// withProgress calls work, and meanwhile shows its progress.
func (a *app) withProgress(ctx context.Context, w *worker, slots int, work func() (weir.Summary, error), locate progress.Locator) (*runReport, error) {
	const mostErrors = 5
	r := &runReport{Workers: slots, tracker: progress.NewTracker(slots, w.store.Now())}
	defer a.supervise(ctx, w)()
	defer w.subscribe(r.tracker.Observe)()
	defer r.tracker.Show(ctx, a.err, locate)()
	began := time.Now()
	summary, err := work()
	r.Summary, r.ElapsedMs, r.Errors = summary, time.Since(began).Milliseconds(), r.tracker.Failures(mostErrors)
	totals := r.tracker.Totals() // not the summary's, as work may be several runs, or one that keeps no count
	r.Worked, r.Truncated = totals.Activity, totals.Truncated
	return r, err
}

// finish prints the report, and returns the run's exit status.
func (a *app) finish(p *term.Printer, w *worker, r *runReport) error {
	if a.json {
		return cmp.Or(p.JSON(r), a.outcome(r.unfinished(), r.failed()))
	}
	if timeline := r.tracker.Timeline(p.Width()); timeline != nil {
		if p.Live() { // the notes above went to standard error
			a.err.Gap()
		} else {
			p.Gap()
		}
		p.Print(timeline...)
		p.Gap()
	}
	p.Hanging(statusSign(r.unfinished(), r.failed())+" ", r.totals())
	if r.Batch != nil && r.Counts.Total() != r.tracker.Totals().Finished() {
		p.Hanging("  In all: ", countsText(r.Counts))
	}
	if r.Truncated > 0 {
		p.Hanging("  Cut short: ", "the stored result of "+term.Count(r.Truncated, "task")+`, which says "truncated".`)
	}
	printCounted(p, "Commonest errors", r.Errors, func(f progress.Failure) (int64, term.Text) {
		if f.Varied {
			return f.Attempts, term.Plain(f.Cause)
		}
		return f.Attempts, term.Plain(f.Error).Cut(2 * p.Width())
	})
	printLeft(p, w, r)
	a.printTips(p, r.tips())
	return a.outcome(r.unfinished(), r.failed())
}

// printLeft says why tasks were left unfinished, and how to get them done.
func printLeft(p *term.Printer, w *worker, r *runReport) {
	const most = 5
	printWaits(p, "Left unfinished", r.Waiting[:min(len(r.Waiting), most)])
	if len(r.Waiting) > most {
		p.Print(term.Dim.On("  and " + term.Count(len(r.Waiting)-most, "more reason") + ", which --json gives"))
	}
	printWaits(p, "Left alone", r.LeftAlone)
	advice := lists.Map(r.unhandled[:min(len(r.unhandled), most)], w.adviseOn)
	advice = append(advice, r.rerunAdvice()...)
	if len(advice) > 0 {
		p.Gap()
		p.Hanging("", term.Join("\n", advice...))
	}
}

// rerunAdvice says what running a batch's command again will do, if that is of use.
func (r *runReport) rerunAdvice() []term.Text {
	switch {
	case r.Batch == nil:
		return nil
	case r.givenUp:
		return []term.Text{"Fix the cause and run this again, which starts anew. If these failures are expected, add --ok-exit N or --halt never."}
	case r.hasMore():
		return []term.Text{"Run this again to resume."}
	case r.keptOpen:
		return []term.Text{"Run this again to resume, or add --again to start anew."}
	}
	return listIf[term.Text](r.Counts[weir.DeadLettered] > 0 || r.failedChildren, "Running this again starts anew. To retry only the failures, run replay-failures first.")
}

// hasMore reports whether a batch has tasks that could still run.
func (r *runReport) hasMore() bool { return r.Counts.Unfinished() > 0 && !r.failedChildren }

// unfinished counts the unfinished tasks that decide the exit status.
func (r *runReport) unfinished() int64 {
	switch {
	case r.onlyStranded:
		return 0
	case r.cutShort:
		return max(r.Counts.Unfinished(), 1)
	}
	return r.Counts.Unfinished()
}

// failed counts the failed tasks that decide the exit status.
func (r *runReport) failed() int64 {
	if r.Batch != nil {
		return unsuccessful(r.Counts)
	}
	return r.Worked.DeadLettered
}

func (r *runReport) totals() term.Text {
	done := weir.Counts{weir.Succeeded: r.Worked.Succeeded, weir.DeadLettered: r.Worked.DeadLettered, weir.Cancelled: r.Worked.Cancelled}
	if done.Total() == 0 && r.Worked.Failed == 0 {
		if r.unfinished() > 0 {
			return "No task was finished."
		}
		return "Nothing to do."
	}
	elapsed := duration.FromMillis(max(r.ElapsedMs, 1))
	return term.Dotted(countsText(done),
		textIf(r.Worked.Failed > 0, term.Yellow.On(term.Count(r.Worked.Failed, "failed attempt"))),
		rough(elapsed), textIf(done.Total() > 1, term.Rate(float64(done.Total())/elapsed.Seconds())))
}

func (r *runReport) tips() (tips []tip) {
	add := func(why term.Text, args ...string) {
		if r.Batch != nil {
			args = append(args, "--batch", r.Batch.ID)
		}
		tips = append(tips, tip{why, args})
	}
	replay, dead := term.Text("requeue every dead letter"), r.Worked.DeadLettered
	left := r.Batch != nil && r.hasMore()
	if r.Batch != nil {
		replay, dead = "requeue them; this command then retries only those", r.Counts[weir.DeadLettered]
	}
	if r.failedChildren { // the counts leave children out
		dead = max(dead, r.Worked.DeadLettered)
	}
	if left {
		replay = "requeue them, to be retried when you resume"
	}
	if i := slices.IndexFunc(r.Errors, func(f progress.Failure) bool { return f.Fatal }); i >= 0 {
		tips = append(tips, tip{"see why one failed", withID("inspect", r.Errors[i].Example)})
	}
	if dead > 0 {
		add("list the dead letters", "list", "--state", "dead-lettered")
	}
	// A batch that was given up will not be resumed, so a replay would retry nothing.
	if dead > 0 && !r.givenUp {
		add(replay, "replay-failures")
	}
	if left {
		add("discard the rest"+textIf(!r.givenUp, ", instead of resuming"), "cancel")
	}
	if r.Batch != nil && r.Counts[weir.Cancelled] > 0 && !r.givenUp {
		add("requeue the cancelled ones", "replay-failures", "--state", "cancelled")
	}
	return tips
}
