package dashboard

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/filter"
	"github.com/weirqueue/weir/internal/private"
)

// askAboutMatches starts the question of a bulk action. It states the form's filter and how many tasks
// that selects. The answer carries the count and the time, and [confirmedMatches] keeps within both.
func askAboutMatches(r request, verb string) (*question, error) {
	f, err := bulkFilter(r)
	if err != nil {
		return nil, err
	}
	counts, err := r.q.CountMatches(r.ctx, f)
	if err != nil {
		return nil, err
	}
	n := counts.Total()
	if n == 0 {
		return &question{Title: "No task matches now", Facts: factsOf(f)}, nil
	}
	countedAt := private.Of(r.q).Node.Now().Add(time.Microsecond) // after all that was counted
	asked := &question{Facts: factsOf(f), Confirm: verb + " " + plural(n, "task")}
	if len(asked.Facts) == 1 {
		asked.Facts = append(asked.Facts, fact{"Other filters", "none"})
	}
	asked.Title = asked.Confirm + "?"
	asked.Fields = amend(r.form, "count", strconv.FormatInt(n, 10), "countedAt", countedAt.Format(time.RFC3339Nano))
	return asked, nil
}

// confirmedMatches selects no more tasks than the question stated, and none that came or ended after it.
func confirmedMatches(r request) (f weir.Filter, err error) {
	if f, err = bulkFilter(r); err != nil {
		return f, err
	}
	if f.Limit, err = strconv.Atoi(r.form.Get("count")); err != nil || f.Limit < 1 {
		return f, &weir.InvalidError{Field: "count", Problem: "must be the number that was confirmed"}
	}
	if f.EnqueuedBefore, err = time.Parse(time.RFC3339Nano, r.form.Get("countedAt")); err != nil {
		return f, &weir.InvalidError{Field: "countedAt", Problem: "must be the time of the count"}
	}
	if f.States[0].Finished() {
		f.EndedBefore = f.EnqueuedBefore
	}
	return f, nil
}

// bulkFilter needs a state, so that a form that has lost its fields does not select everything.
func bulkFilter(r request) (weir.Filter, error) {
	f, err := filterOf(r.form)
	if err == nil && len(f.States) != 1 {
		err = &weir.InvalidError{Field: "state", Problem: "must be one state"}
	}
	return f, err
}

func factsOf(f weir.Filter) []fact {
	facts := []fact{{"State", f.States[0].String()}}
	for _, input := range filterInputs(f) {
		if input.Value != "" {
			facts = append(facts, fact{input.Label, input.Value})
		}
	}
	return facts
}

// bulkOutcome is the notice of a bulk action that changed n tasks. If it failed part of the way, the error says how far it got.
func bulkOutcome(done string, f weir.Filter, n int, err error) (string, error) {
	var filters []string
	for _, fact := range factsOf(f)[1:] {
		filters = append(filters, strings.ToLower(fact.Label)+" "+quoted(fact.Value))
	}
	var with string
	if len(filters) > 0 {
		with = " with " + strings.Join(filters, ", ")
	}
	notice := done + " " + plural(int64(n), f.States[0].String()+" task") + with
	if n > f.Limit { // only descendants exceed it
		notice = fmt.Sprintf("%s the %s tasks%s, and their descendants: %s in all", done, f.States[0], with, humanize.Comma(int64(n)))
	}
	switch {
	case err != nil && n > 0:
		return "", fmt.Errorf("%s, and then: %w", notice, err)
	case n < f.Limit:
		notice += fmt.Sprintf(". The other %d had changed meanwhile", f.Limit-n)
	}
	return notice + ".", err
}

func askCancelMatches(r request) (*question, error) {
	asked, err := askAboutMatches(r, "Cancel")
	if err != nil {
		return nil, err
	}
	asked.Detail, asked.Danger = "They stay in the store, and can be replayed. If one has unfinished descendants, those are cancelled too.", true
	return asked, nil
}

func cancelMatches(r request) (string, error) {
	f, err := confirmedMatches(r)
	if err != nil {
		return "", err
	}
	n, err := r.q.CancelAll(r.ctx, f)
	return bulkOutcome("Cancelled", f, n, err)
}

// trialWait is short, because the browser waits for the answer.
const trialWait = 30 * time.Second

func askReplayMatches(r request) (*question, error) {
	asked, err := askAboutMatches(r, "Replay")
	if err != nil {
		return nil, err
	}
	asked.Detail = "Each is queued again with its attempts reset. It keeps its history and its effect key."
	if r.form.Get("state") == weir.Cancelled.String() {
		asked.Detail += " If one has cancelled descendants, those are replayed too."
	}
	asked.Inputs = []input{
		{Name: "tryFirst", Label: "How many to try first. The others follow only if those succeed within " + duration.Format(trialWait) + ".", Hint: "No trial"},
		newKeyInput, startOverInput,
	}
	return asked, nil
}

func replayMatches(r request) (string, error) {
	f, err := confirmedMatches(r)
	if err != nil {
		return "", err
	}
	options := replayOptions(r)
	if r.typed("tryFirst") != "" {
		size, err := r.number("tryFirst")
		if err != nil {
			return "", err
		}
		options = append(options, weir.TryFirst(size, trialWait))
	}
	n, err := r.q.ReplayAll(r.ctx, f, options...)
	return bulkOutcome("Replayed", f, n, err)
}

func askPruneMatches(r request) (*question, error) {
	asked, err := askAboutMatches(r, "Prune")
	if err != nil {
		return nil, err
	}
	asked.Detail, asked.Danger = "They are deleted with their history and logs, whatever their age. This cannot be undone. A task that another still needs is kept.", true
	if r.form.Get("state") == weir.Succeeded.String() {
		asked.Inputs = []input{{Name: "named", Kind: checkbox, Label: "Also those with ids of your own, or in an unfinished batch. They can then run again."}}
	}
	return asked, nil
}

func pruneMatches(r request) (string, error) {
	f, err := confirmedMatches(r)
	if err != nil {
		return "", err
	}
	pruned, err := filter.Prune{OlderThan: new(time.Duration), Named: r.form.Has("named")}.Run(r.ctx, r.q, f)
	for _, kept := range pruned.Kept { // those had not changed
		f.Limit -= kept.Count
	}
	notice, err := bulkOutcome("Pruned", f, pruned.Count, err)
	return withWhatIsLeft(notice, pruned), err
}
