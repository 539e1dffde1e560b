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
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/teststore"
)

func TestMain(m *testing.M) { teststore.Main(m) }

func TestAlertsAreGrouped(t *testing.T) {
	mail := []Trouble{{Kind: Outage, Subject: "mail", Reason: "mail is down"}}
	pressed := Trouble{Kind: Pressure, Subject: "default", Reason: "deep"}
	critical := Trouble{Kind: Pressure, Subject: "default", Critical: true, Reason: "deeper"}
	for name, c := range map[string]struct {
		on   []Kind
		at   func(second int) sight
		want []string
	}{
		"an outage that flaps and kills tasks": {Kinds(), func(second int) sight {
			if second >= 600 || second%20 >= 10 {
				return sight{}
			}
			return sight{troubles: mail, deadLetters: 1}
		}, []string{"0 Weir: outage of mail: mail is down\nnew dead letters: 1", "604 Weir: outage of mail is over, after about 9m49s\nnew dead letters: 299"}},
		"steady dead letters": {Kinds(), func(second int) sight { return sight{deadLetters: int64(max(0, min(1, 400-second)))} },
			[]string{"0 Weir: new dead letters: 1", "300 Weir: new dead letters: 300", "600 Weir: new dead letters: 99"}},
		"pressure that rises and falls": {[]Kind{Pressure}, func(second int) sight {
			return sight{deadLetters: 1, troubles: map[int][]Trouble{0: {pressed}, 1: {pressed, critical}, 2: {pressed, mail[0]}}[second/100]}
		}, []string{
			"0 Weir: pressure on queue default: deep", "100 Weir: critical pressure on queue default: deeper",
			"214 Weir: critical pressure on queue default is over, after about 1m39s", "314 Weir: pressure on queue default is over, after about 4m59s",
		}},
		"an outage that cannot be seen is not over": {[]Kind{Outage}, func(second int) sight {
			if second == 0 {
				return sight{troubles: mail}
			}
			return sight{blind: true}
		}, []string{"0 Weir: outage of mail: mail is down"}},
	} {
		tr := tracker{on: c.on, every: defaultEvery, open: map[string]*openTrouble{}}
		var got []string
		for second := range 1000 {
			s := c.at(second)
			s.at = time.Unix(int64(second), 0)
			if a, ok := tr.see(&s); ok {
				got = append(got, fmt.Sprint(second, " ", a.Text))
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestLookSeesWhatAnotherProcessDid(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		policy := weir.PressurePolicy{Pressure: weir.LevelPolicy{Depth: 5}}
		q, l := weir.New(open(), weir.WithPressure("default", policy)), looker{queue: weir.New(open())}
		q.Handle("mail", func(context.Context, *weir.Job) (json.RawMessage, error) { return nil, errors.New("refused") })
		fail := func(n int, spec weir.Spec) {
			for range n {
				if _, err := q.Enqueue(t.Context(), spec); err != nil {
					t.Fatal(err)
				}
			}
			if _, err := q.Drain(t.Context(), weir.MaxWait(0)); err != nil {
				t.Fatal(err)
			}
		}
		doomed := weir.Spec{Type: "mail", MaxRetries: new(0)}
		fail(2, doomed)
		before := l.look(t.Context())
		fail(3, doomed)
		after := l.look(t.Context())
		fail(40, weir.Spec{Type: "mail", Dependency: "smtp"})
		last := l.look(t.Context())
		if got := fmt.Sprint(before.deadLetters, after.deadLetters, last.deadLetters, after.troubles); got != "0 3 0 []" {
			t.Errorf("new dead letters at each look, and troubles before the outage: %s", got)
		}
		var names []string
		for _, trouble := range last.troubles {
			names = append(names, trouble.name())
		}
		if diff := cmp.Diff([]string{"outage of smtp", "pressure on queue default"}, names); diff != "" {
			t.Errorf("troubles (-want +got):\n%s", diff)
		}
	})
}

func TestWebhookIsRetriedAndAHungReceiverHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	got := make(chan Alert)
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
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		Watch(ctx, weir.New(store), []Rule{
			{Send: func(ctx context.Context, _ Alert) error { <-ctx.Done(); return ctx.Err() }},
			{Send: Webhook(receiver.URL, map[string]string{"X-Key": "k"})},
		}, slog.New(slog.DiscardHandler))
	})
	if a := <-got; !strings.Contains(a.Text, "outage of the store") {
		t.Errorf("got %+v", a)
	}
}

func TestCommandGetsTheAlertAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	dir := t.TempDir()
	err := Command([]string{"sh", "-c", `{ echo "$WEIR_ALERT"; cat; } > told`}, dir)(t.Context(), Alert{Text: "$(false); 'x'", DeadLetters: 2})
	told, _ := os.ReadFile(filepath.Join(dir, "told"))
	if want := "$(false); 'x'\n" + `{"text":"$(false); 'x'","at":"0001-01-01T00:00:00Z","deadLetters":2}` + "\n"; err != nil || string(told) != want {
		t.Errorf("got %q, %v; want %q", told, err, want)
	}
}
