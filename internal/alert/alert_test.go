package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
)

func TestMain(m *testing.M) { teststore.Main(m) }

var quiet = slog.New(slog.DiscardHandler)

// A moment is what is wrong in one second.
type moment struct {
	troubles    []alertstate.Trouble
	deadLetters int64
}

// play shows a rule a thousand seconds, each twice, as two workers would. It returns the alerts.
func play(rule Rule, clock func(second int) time.Time, at func(second int) moment) (told []string) {
	var st state
	st.update(&rule, &snapshot{at: clock(0)})
	for second := range 1000 {
		m := at(second)
		s := snapshot{at: clock(second), troubles: m.troubles}
		s.periods = []private.Period{{At: s.at, Activity: weir.Activity{DeadLettered: m.deadLetters}}}
		st.update(&rule, &s)
		st.update(&rule, &s)
		for _, d := range st.Outbox {
			told = append(told, fmt.Sprint(second, " ", (&Alert{News: d.News}).describe()))
		}
		st.Outbox = nil
	}
	return told
}

func steady(second int) time.Time { return time.Unix(1e9+int64(second), 0) }

func TestAlertsAreGrouped(t *testing.T) {
	mail := []alertstate.Trouble{{Kind: alertstate.Outage, Subject: "mail", Reason: "mail is down"}}
	pressed := alertstate.Trouble{Kind: alertstate.Pressure, Subject: "default", Reason: "deep"}
	critical := alertstate.Trouble{Kind: alertstate.Pressure, Subject: "default", Critical: true, Reason: "deeper"}
	for name, c := range map[string]struct {
		on   []alertstate.Kind
		at   func(second int) moment
		want []string
	}{
		"an outage that flaps and kills tasks": {nil, func(second int) moment {
			if second >= 600 || second%20 >= 10 {
				return moment{}
			}
			return moment{mail, 1}
		}, []string{"0 Weir: outage of mail: mail is down\nnew dead letters: 1", "605 Weir: outage of mail is over, after about 9m50s\nnew dead letters: 299"}},
		"steady dead letters": {nil, func(second int) moment { return moment{deadLetters: int64(max(0, min(1, 400-second)))} },
			[]string{"0 Weir: new dead letters: 1", "300 Weir: new dead letters: 300", "600 Weir: new dead letters: 99"}},
		"pressure that rises and falls": {[]alertstate.Kind{alertstate.Pressure}, func(second int) moment {
			return moment{map[int][]alertstate.Trouble{0: {pressed}, 1: {pressed, critical}, 2: {pressed, mail[0]}}[second/100], 1}
		}, []string{
			"0 Weir: pressure on queue default: deep", "100 Weir: critical pressure on queue default: deeper",
			"215 Weir: critical pressure on queue default is over, after about 1m40s", "315 Weir: pressure on queue default is over, after about 5m",
		}},
	} {
		testenv.Equal(t, name, play(Rule{On: c.on}, steady, c.at), c.want)
	}
}

func TestAlertsGoOnAfterTheClockIsSetBack(t *testing.T) {
	clock := func(second int) time.Time {
		if second < 10 {
			return steady(second).Add(30 * duration.Day)
		}
		return steady(second)
	}
	told := play(Rule{}, clock, func(second int) moment { return moment{deadLetters: map[int]int64{5: 1, 20: 2}[second]} })
	testenv.Equal(t, "alerts", told, []string{"5 Weir: new dead letters: 1", "20 Weir: new dead letters: 2"})
}

func TestTheLastWorkerToStopTellsOfDeadLettersUnlessTheRuleSetsAPace(t *testing.T) {
	for _, c := range []struct {
		every   time.Duration
		workers []string
		want    int
	}{{0, nil, 1}, {0, []string{"other"}, 0}, {time.Hour, nil, 0}} {
		st := state{Unsent: 1, SentAt: steady(0), Watchers: []string{"self", "other"}}
		st.update(&Rule{Every: c.every}, &snapshot{at: steady(1), self: "self", workers: c.workers, leaving: true})
		testenv.Equal(t, fmt.Sprint("alerts for ", c), len(st.Outbox), c.want)
	}
}

func TestAnAlertIsTakenOverFromADeadSenderAndGivenUpInTheEnd(t *testing.T) {
	st, now := state{Outbox: []alertstate.Delivery{{}}}, steady(0)
	_, first := st.beginTry("dead", now)
	_, second := st.beginTry("alive", now.Add(timeout))
	testenv.Equal(t, "who may send", []bool{first, second}, []bool{true, false})
	tries := 1
	for wait, waiting := st.wait(now); waiting; wait, waiting = st.wait(now) {
		now = now.Add(wait)
		if _, ok := st.beginTry("alive", now); !ok {
			t.Fatalf("try %d was not allowed", tries+1)
		}
		st.endTry("alive", false, now)
		tries++
	}
	testenv.Equal(t, "tries", tries, maxTries)
}

// An inbox is a receiver of alerts.
type inbox struct {
	mu     sync.Mutex
	alerts []Alert
}

func (in *inbox) receive(_ context.Context, a Alert) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.alerts = append(in.alerts, a)
	return nil
}

func (in *inbox) watcher(store weir.Store) *Watcher {
	return NewWatcher(weir.New(store), store, []Rule{{ID: "inbox", Send: in.receive}}, quiet)
}

// failer returns a function that runs tasks which print their ids and fail.
func failer(t *testing.T, q *weir.Queue) func(specs ...weir.Spec) {
	q.Handle("mail", func(_ context.Context, job *weir.Job) (json.RawMessage, error) {
		fmt.Fprintf(job.Stdout(), "%s\x1b[31m\npassword=hunter2\nlast words of %s\n", strings.Repeat("x", 10_000), job.ID())
		return nil, errors.New("refused")
	})
	return func(specs ...weir.Spec) {
		for _, spec := range specs {
			_, err := q.Enqueue(t.Context(), spec)
			testenv.Check(t, err)
		}
		_, err := q.Drain(t.Context(), weir.MaxWait(0))
		testenv.Check(t, err)
	}
}

func doomed(id string) weir.Spec { return weir.Spec{ID: id, Type: "mail", MaxRetries: new(0)} }

func TestAFailureIsToldOnceWithItsOutputHoweverManyWatch(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		var in inbox
		fail := failer(t, weir.New(open()))
		fail(doomed("old"))
		var stops []func()
		for range 3 {
			stops = append(stops, in.watcher(open()).Start(t.Context(), nil))
		}
		fail(doomed("new"))
		var stopping sync.WaitGroup
		for _, stop := range stops {
			stopping.Go(stop)
		}
		stopping.Wait()
		fail(doomed("unwatched"))
		in.watcher(open()).Start(t.Context(), nil)()

		testenv.Equal(t, "dead letters in each alert", lists.Map(in.alerts, func(a Alert) int64 { return a.DeadLetters }), []int64{1, 1})
		testenv.Mentions(t, in.alerts[0].Text, "task new: refused", `x\x1b[31m`, "\n  last words of new")
		testenv.Mentions(t, in.alerts[1].Failures[0].Output, "last words of unwatched")
		if text := in.alerts[0].Text; len(text) > 3000 || strings.Contains(text, "of old") || strings.Contains(text, "hunter2") {
			t.Errorf("it says too much: %s", text)
		}
	})
}

func TestOutputIsMaskedBeforeItIsCut(t *testing.T) {
	t.Parallel()
	open := teststore.SQLite(t)
	q := weir.New(open())
	q.Handle("mail", func(_ context.Context, job *weir.Job) (json.RawMessage, error) {
		fmt.Fprintf(job.Stdout(), "Authorization: Bearer hunter2\n%s", strings.Repeat("x", quotedBytes-len(" hunter2\n")))
		return nil, errors.New("refused")
	})
	_, err := q.Enqueue(t.Context(), doomed("x"))
	testenv.Check(t, err)
	_, err = q.Drain(t.Context())
	testenv.Check(t, err)
	a := Alert{News: alertstate.News{At: time.Now().Add(time.Hour), DeadLetters: 1}}
	testenv.Check(t, addDetails(t.Context(), q, &a, time.Time{}))
	testenv.Equal(t, "it quotes the secret", strings.Contains(a.Failures[0].Output, "hunter2"), false)
}

func TestLookSeesWhatAnotherProcessDid(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		q := weir.New(open(), weir.WithPressure("default", weir.PressurePolicy{Pressure: weir.LevelPolicy{Depth: 5}}))
		failer(t, q)(slices.Repeat([]weir.Spec{{Type: "mail", Dependency: "smtp"}}, 40)...)
		s, err := readSnapshot(t.Context(), weir.New(open()), time.Minute)
		testenv.Check(t, err)
		testenv.Equal(t, "troubles", lists.Map(s.troubles, func(t alertstate.Trouble) string { return t.Name() }), []string{"outage of smtp", "unhandled problem", "pressure on queue default"})
	})
}

func TestOnlyTheFirstInLineTellsOfTheStoresOutage(t *testing.T) {
	store := teststore.SQLite(t)()
	var in inbox
	var stops []func()
	for pid := range 3 {
		session, err := store.Join(t.Context(), fmt.Sprint("w", pid), fmt.Appendf(nil, `{"host":"h","pid":%d}`, pid))
		testenv.Check(t, err)
		defer session.Close()
		w := in.watcher(store)
		w.self = processName("h", pid)
		stops = append(stops, w.Start(t.Context(), nil))
	}
	testenv.Check(t, store.Close())
	for _, stop := range stops {
		stop()
	}
	testenv.Equal(t, "alerts", len(in.alerts), 1)
	testenv.Mentions(t, in.alerts[0].Text, "outage of the store")
}

func TestWebhookIsRetriedAndAHungReceiverHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	got := make(chan Alert, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var a Alert
		if calls.Add(1) == 1 || r.Header.Get("X-Key") != "k" || json.NewDecoder(r.Body).Decode(&a) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		got <- a
	}))
	defer receiver.Close()
	store := teststore.SQLite(t)()
	testenv.Check(t, store.Close())
	hurry := make(chan struct{})
	close(hurry)
	defer NewWatcher(weir.New(store), store, []Rule{
		{ID: "hung", Send: func(ctx context.Context, _ Alert) error { <-ctx.Done(); return ctx.Err() }},
		{ID: "hook", Send: Webhook(receiver.URL, map[string]string{"X-Key": "k"})},
	}, quiet).Start(t.Context(), hurry)()
	testenv.Mentions(t, (<-got).Text, "outage of the store")
}

func TestCommandGetsTheAlertAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	dir := t.TempDir()
	err := Command([]string{"sh", "-c", `{ echo "$WEIR_ALERT"; cat; } > told`}, dir)(t.Context(), Alert{Text: "$(false); 'x'", News: alertstate.News{DeadLetters: 2}})
	told, _ := os.ReadFile(filepath.Join(dir, "told"))
	if want := "$(false); 'x'\n" + `{"text":"$(false); 'x'","at":"0001-01-01T00:00:00Z","deadLetters":2}` + "\n"; err != nil || string(told) != want {
		t.Errorf("got %q, %v; want %q", told, err, want)
	}
}

func TestAProblemIsAlertedOnOnceItHasLasted(t *testing.T) {
	frozen := troublesOf(weir.Problem{Kind: weir.ProblemWorker, Severity: weir.SeverityError, Subject: "w1", Title: "Worker w1 seems frozen"})
	var st state
	var seen firstSeen
	var told []string
	for second := range 100 {
		s := snapshot{at: steady(second)}
		if second < 5 || second >= 20 && second < 50 {
			s.troubles = frozen
		}
		s.unconfirmed = seen.unconfirmed(s.troubles, s.at)
		st.update(&Rule{}, &s)
		for _, d := range st.Outbox {
			told = append(told, fmt.Sprint(second, " ", (&Alert{News: d.News}).describe()))
		}
		st.Outbox = nil
	}
	testenv.Equal(t, "alerts", told, []string{"30 Weir: Worker w1 seems frozen", "65 Weir: worker problem (w1) is over, after about 20s"})
}
