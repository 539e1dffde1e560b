package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/batchrun"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// firstLines is how many lines must all fail in one way for a map to stop by itself.
	firstLines = 20
	// longestHold bounds the wait for a retry, which another process may have run or cancelled.
	longestHold = time.Minute
)

// A haltFlag is --halt, which also takes GNU parallel's words.
type haltFlag struct {
	after int  // lines that have failed for good; zero for no limit
	now   bool // interrupt the running commands
	never bool
}

var haltPolicy = regexp.MustCompile(`^(?:(soon|now),fail=([1-9]\d{0,8})|never|[012])$`)

func (f *haltFlag) parse(text string) error {
	match := haltPolicy.FindStringSubmatch(text)
	if match == nil {
		return errors.New("write --halt alone, or with never, soon,fail=N or now,fail=N")
	}
	*f = haltFlag{after: 1, now: match[1] == "now" || text == "2"}
	if text == "never" || text == "0" {
		*f = haltFlag{never: true}
	} else if match[2] != "" {
		f.after, _ = strconv.Atoi(match[2]) // it has at most nine digits
	}
	return nil
}

// A haltError says why a map stopped itself.
type haltError struct {
	why     string
	example string // the id of a task that failed
	atStart bool   // nothing has succeeded
}

func (e *haltError) Error() string { return e.why }

// A halter stops a map whose lines fail. A line has failed only when its retries are
// used up. Until then, the halter may hold back the lines that have not started.
type halter struct {
	haltFlag
	stop func(*haltError)

	mu       sync.Mutex
	failing  map[string]time.Time // lines whose last attempt failed, and when; zero while a retry runs
	dead     int
	first    map[string]bool // the first lines to start, and whether each is dead; nil once their rule cannot apply
	cause    string          // that those have failed with
	haltedBy *haltError
}

// wrap sees a failure before it is committed, since that commit would also start the next line.
func (h *halter) wrap(next weir.Handler) weir.Handler {
	return func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
		h.started(job.ID())
		result, err := next(ctx, job)
		h.returned(job.ID(), err)
		return result, err
	}
}

func (h *halter) started(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first != nil && len(h.first) < firstLines {
		h.first[id] = false
	}
	if _, retry := h.failing[id]; retry {
		h.failing[id] = time.Time{}
	}
}

func (h *halter) returned(id string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.first = nil
		delete(h.failing, id)
		return
	}
	_, isFirst := h.first[id]
	if isFirst {
		cause := task.CauseOf(err.Error())
		if h.cause != "" && cause != h.cause {
			h.first = nil
		}
		h.cause = cause
	}
	if isFirst || h.after > 0 {
		h.failing[id] = time.Now()
	}
}

// observe takes the queue's events.
func (h *halter) observe(e weir.Event) {
	if e.State == nil || e.Kind != weir.EventDeferred && e.Kind != weir.EventWaiting && !e.State.Finished() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.failing, e.TaskID)
	_, isFirst := h.first[e.TaskID]
	if *e.State != weir.DeadLettered {
		if isFirst {
			h.first = nil
		}
		return
	}
	h.dead++
	if isFirst {
		h.first[e.TaskID] = true
	}
	switch {
	case h.haltedBy != nil:
		return
	case h.dead == h.after:
		h.haltedBy = &haltError{why: fmt.Sprintf("%s failed, and --halt was given", term.Count(h.dead, "line"))}
	case h.firstDead() == firstLines:
		h.haltedBy = &haltError{why: fmt.Sprintf("the first %d lines have all failed in the same way", firstLines), example: e.TaskID, atStart: true}
	default:
		return
	}
	h.stop(h.haltedBy)
}

func (h *halter) firstDead() (n int) {
	for _, dead := range h.first {
		if dead {
			n++
		}
	}
	return n
}

// holds reports whether the map would halt if the lines that are failing went on to fail for good.
func (h *halter) holds() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.after == 0 && len(h.first) < firstLines {
		return false
	}
	failing := 0
	for _, at := range h.failing {
		if at.IsZero() || time.Since(at) < longestHold {
			failing++
		}
	}
	if h.after > 0 {
		return h.dead+failing >= h.after
	}
	return h.firstDead()+failing >= firstLines
}

// haltOnFailures makes the run call stop when its lines fail, until release is called.
func (a *app) haltOnFailures(ctx context.Context, m *mapper, b *batchRun, batch *batchrun.Run, stop func(error)) (release func()) {
	interrupting, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-a.signals.again:
			interrupt()
		case <-interrupting.Done():
		}
	}()
	h := &halter{haltFlag: m.halt, failing: map[string]time.Time{}, stop: func(why *haltError) {
		stop(why)
		if m.halt.now {
			interrupt()
		}
	}}
	// Without --halt, the first lines decide. But with a dependency, failures are an outage to wait out.
	if m.halt == (haltFlag{}) && m.spec.Dependency == "" && batch.AtOpen.Existing[weir.Succeeded] == 0 && (!m.stream || !batch.Resumed) {
		h.first = map[string]bool{}
	}
	b.handle(task.TypeExec, h.wrap(b.handlers[task.TypeExec]))
	batch.OnlyRetries = h.holds
	b.runOptions = []weir.RunOption{weir.InterruptOn(interrupting.Done())}
	unsubscribe := b.subscribe(h.observe)
	return func() {
		unsubscribe()
		interrupt()
	}
}

// explainHalt shows the error that stopped a map at its start. Such a map has nothing worth resuming.
func (a *app) explainHalt(ctx context.Context, b *batchRun, r *runReport, halt *haltError) error {
	if !halt.atStart || r.Counts[weir.Succeeded] > 0 {
		return nil
	}
	r.givenUp = true
	t, err := b.Get(ctx, halt.example)
	if err != nil {
		return err
	}
	a.err.Heading("One of the failures, in full")
	command, _ := commandOf(&t) // a map has no other tasks
	a.err.Print("  " + term.Cyan.On(commandText(command)))
	a.err.Hanging("  ", term.Lines(t.Error))
	var wrote strings.Builder
	if err := b.WriteLogs(ctx, &wrote, t.ID, weir.LogOptions{TailBytes: 16 << 10}); err != nil {
		return err
	}
	if text := strings.TrimSpace(wrote.String()); !strings.Contains(t.Error, text) {
		a.err.Hanging("  ", term.Lines(text))
	}
	return r.Batch.GiveUp(ctx)
}
