package postgres

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/scanner"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

const (
	statementsFile   = "testdata/statements.sql"
	statementsHeader = `-- The statements that the store sends, each under the first call that sends it. To update this file:
--   go test ./postgres -run TestStatementsFileIsCurrent -update
-- A statement has only the parts that its Write needs. A column that has one value
-- throughout may be sent as that value, in place of unnest of an array.
`
)

var update = flag.Bool("update", false, "rewrite "+statementsFile)

// A statementLog lists the statements that calls send, each once.
type statementLog struct {
	mu   sync.Mutex
	text strings.Builder
	seen map[string]bool
}

type callName struct{}

// trace leaves out what the store does in the background, whose context has no name.
func (l *statementLog) trace(ctx context.Context, st *statement) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name, named := ctx.Value(callName{}).(string)
	if sql := layOut(store.ExpandStates(string(st.text))); named && !l.seen[sql] {
		l.seen[sql] = true
		fmt.Fprintf(&l.text, "\n-- %s\n%s;\n", name, sql)
	}
}

var (
	sourceIndent = regexp.MustCompile(`\n\t\t`)
	commonTable  = regexp.MustCompile(`(recursive|\),) (\w+(?: \([\w, ]+\))? as \()`)
)

func layOut(sql string) string {
	sql = commonTable.ReplaceAllString(sourceIndent.ReplaceAllString(sql, "\n"), "$1\n$2")
	return strings.NewReplacer(" \n", "\n", "  ", " ", "( ", "(").Replace(strings.TrimSpace(sql))
}

func TestStatementsFileIsCurrent(t *testing.T) {
	t.Parallel()
	log := &statementLog{seen: map[string]bool{}}
	url := pgtest.URL(t)
	s := connect(t, url, func(s *settings) { s.trace = log.trace })
	must(s.Join(t.Context(), "w", nil))(t)
	for _, calls := range []func() map[string]call{
		func() map[string]call { return everyCall(t, s) },
		func() map[string]call { return rareCalls(t, s, url) },
		func() map[string]call { return upkeepCalls(t, s) },
	} {
		calls := calls()
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			if err := calls[name](context.WithValue(t.Context(), callName{}, name)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
	}
	got := statementsHeader + log.text.String()
	if *update {
		check(t, os.WriteFile(statementsFile, []byte(got), 0o644))
	}
	testenv.Equal(t, statementsFile+", which -update rewrites", got, string(must(os.ReadFile(statementsFile))(t)))
}

// rareCalls are the reads and writes that [everyCall] lacks.
func rareCalls(t *testing.T, s *Store, url string) map[string]call {
	own := populate(t, s, 4)
	running := must(s.Write(t.Context(), claiming(4)))(t).Claimed[0]
	own[task.Succeeded][0].Extras.Tags = []string{"a"}
	large, user := newTasks(1), beginPgx(t, s, url)
	write := func(w *store.Write) call {
		return func(ctx context.Context) error {
			return s.Atomically(ctx, store.LockTasks|store.LockDocs, func(tx store.Tx) error { return second(tx.Write(ctx, w)) })
		}
	}
	scan := func(q store.Query) call {
		q.Limit = 100
		return func(ctx context.Context) error { return second(s.Scan(ctx, q)) }
	}
	arrived := []store.ActivityBucket{{ActivityCounts: store.ActivityCounts{Arrived: 1}}}
	value := store.Value{ValueKey: store.ValueKey{Name: "a"}, Data: []byte("1")}
	chunk := store.LogChunk{Data: []byte("x")}
	return map[string]call{
		"enqueue": func(ctx context.Context) error {
			tasks := newTasks(3)
			tasks[2].State, tasks[2].Extras.Tags = task.Scheduled, []string{"a"}
			return second(s.Write(ctx, &store.Write{
				Insert: tasks, Keys: []store.KeyPut{{Name: "a", Task: tasks[0]}}, Rechecks: []store.RecheckPut{{Task: tasks[0]}},
				History: []store.TaskHistory{{Task: tasks[1], Entries: make([]task.Entry, 1)}}, Activity: []store.ActivityBucket{{}},
			}))
		},
		"edit": func(ctx context.Context) error {
			tasks := newTasks(1)
			must(s.Write(t.Context(), &store.Write{Insert: tasks}))(t)
			return write(&store.Write{Changes: []task.Change{{Task: tasks[0], To: tasks[0].Status, Edited: tasks[0]}}})(ctx)
		},
		"enqueue a duplicate": func(ctx context.Context) error {
			nonce := own[task.DeadLettered][0].Nonce
			return second(s.Write(ctx, &store.Write{Duplicates: []store.Key{{Name: fmt.Sprint(nonce), Nonce: nonce}}}))
		},
		"enqueue in a user's transaction": func(ctx context.Context) error {
			return errors.Join(second(user.Mark(ctx)), second(user.Write(ctx, &store.Write{Insert: large, Activity: arrived})), user.Commit())
		},
		"claim from many tracks": func(ctx context.Context) error {
			w := claiming(100)
			for i := range 20 {
				w.Claims[0].Heads = append(w.Claims[0].Heads, store.Head{Track: task.Track{Lane: task.Lane{Type: fmt.Sprint(i)}}})
			}
			return second(s.Write(ctx, w))
		},
		"claim the next seqs of two tracks": func(ctx context.Context) error {
			w := claiming(2)
			w.Claims[0].Heads = []store.Head{{Track: task.Track{Lane: mail}, Seq: 1}, {Track: task.Track{Lane: mail, Tier: 1}, Seq: 2}}
			w.Claims[0].MinPriority, w.Claims[0].MaxSeq, w.Since = 0, 2, must(s.QueueHeads(t.Context(), ""))(t).Cursor
			return second(s.Write(ctx, w))
		},
		"large payloads": func(ctx context.Context) error { return s.readPayloads(ctx, large) },
		"settle and claim": func(ctx context.Context) error {
			w := claiming(1)
			w.Changes, w.Since = succeed(running[:1]), must(s.QueueHeads(t.Context(), ""))(t).Cursor
			return second(s.Write(ctx, w))
		},
		"settle a link of a chain": func(ctx context.Context) error {
			running[3].Extras.Predecessors = 1
			return second(s.Write(ctx, &store.Write{Changes: succeed(running[3:])}))
		},
		"flag a running task": write(&store.Write{Changes: []task.Change{{Task: running[1], To: running[1].Status, Entry: &task.Entry{}}}}),
		"link and recheck":    write(&store.Write{Edges: []store.Edge{{Successor: 2, Predecessor: 1}}, Rechecks: []store.RecheckPut{{Task: running[2]}}}),
		"delete a success":    write(&store.Write{Delete: own[task.Succeeded][:1]}),
		"documents":           write(&store.Write{Evict: []string{"gone"}, Docs: []store.Doc{{Name: "a"}, {Name: "b", Value: []byte("1")}}}),
		"write logs":          write(&store.Write{Logs: []store.LogWrite{{Add: []store.LogChunk{chunk}, Drop: []store.LogDrop{{}}}}}),
		"sweep":               write(&store.Write{Sweep: store.Sweep{Logs: true, ActivityBefore: time.Now()}}),
		"write values":        write(&store.Write{DropValues: []store.ValueDrop{{}}, Values: []store.ValuePut{{Value: value}, {Value: value, Owner: running[2]}}}),
		"read values": func(ctx context.Context) error {
			byKey := store.ValueQuery{Keys: []store.ValueKey{value.ValueKey}, KeysOnly: true}
			return errors.Join(second(s.Values(ctx, store.ValuesOf(1, store.ValueStep, store.ValueSignal))), second(s.Values(ctx, byKey)))
		},
		"read logs":        func(ctx context.Context) error { return second(s.Logs(ctx, store.LogQuery{Limit: 1})) },
		"read newest logs": func(ctx context.Context) error { return second(s.Logs(ctx, store.LogQuery{Limit: 1, Newest: true})) },
		"read activity":    func(ctx context.Context) error { return second(s.Activity(ctx, time.Now())) },
		"read causes":      func(ctx context.Context) error { return second(s.Causes(ctx, 1)) },
		"count all":        func(ctx context.Context) error { return second(s.LaneCounts(ctx, store.LaneQuery{Summed: true})) },
		"count running":    func(ctx context.Context) error { return second(s.LaneCounts(ctx, store.LaneQuery{OnlyRunning: true})) },
		"scan by blocker":  scan(store.Query{States: []task.State{task.Blocked}, Blocker: 1}),
		"scan newest":      scan(store.Query{States: []task.State{task.Succeeded}, Newest: true}),
		"scan by state":    scan(store.Query{States: []task.State{task.Queued, task.Succeeded}}),
	}
}

// upkeepCalls are what the store does for itself.
func upkeepCalls(t *testing.T, s *Store) map[string]call {
	loop := func(do func(context.Context) time.Duration) call {
		return func(ctx context.Context) error { do(ctx); return nil }
	}
	return map[string]call{
		"connect": func(ctx context.Context) error {
			c := must(s.pool.connect(ctx))(t)
			return errors.Join(s.send(ctx, c.Conn, configure(true)), c.close())
		},
		"open": s.setUp,
		"fold": func(ctx context.Context) error {
			emptied := newTasks(1)
			emptied[0].Lane.Queue, emptied[0].State = "emptied", task.Cancelled
			must(s.Write(t.Context(), &store.Write{Delete: insert(t, s, emptied)}))(t)
			s.fold(ctx)
			return nil
		},
		"poll users' transactions": func(ctx context.Context) error {
			s.userTxs.add(3)
			s.pollUserTxs(ctx)
			return nil
		},
		"scrub":               func(ctx context.Context) error { return second(s.Scrub(ctx)) },
		"notify":              loop(s.notify),
		"vacuum":              func(ctx context.Context) error { s.vacuumTable(ctx, "alarm"); return nil },
		"end frozen sessions": loop(s.endFrozen),
		"hazards":             func(ctx context.Context) error { return second(s.Hazards(ctx)) },
		"workers":             func(ctx context.Context) error { return second(s.Workers(ctx)) },
		"resolve a lost commit": func(ctx context.Context) error {
			_, _, err := s.findMarker(ctx, &backend{}, commitMarker{nonce: 1})
			return err
		},
		"session": func(ctx context.Context) error {
			joined := must(s.Join(ctx, "other", nil))(t).(*session)
			joined.others.overdue = []heartbeat{{worker: "gone"}}
			return errors.Join(second(joined.Beat(ctx, nil)), joined.markDead(ctx))
		},
	}
}

var placeholders = regexp.MustCompile(`\$\d+(::(int8|text|bytea)(\[\])?)?`)

// The SQL in this package is in raw string literals.
func TestStatementsFileHasAllSQLInTheSource(t *testing.T) {
	t.Parallel()
	normalize := func(sql string) string {
		return strings.Join(strings.Fields(placeholders.ReplaceAllString(store.ExpandStates(sql), "$$")), "")
	}
	golden, files := normalize(string(must(os.ReadFile(statementsFile))(t))), token.NewFileSet()
	for _, name := range must(filepath.Glob("*.go"))(t) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		var tokens scanner.Scanner
		source := must(os.ReadFile(name))(t)
		tokens.Init(files.AddFile(name, -1, len(source)), source, nil, 0)
		for at, kind, literal := tokens.Scan(); kind != token.EOF; at, kind, literal = tokens.Scan() {
			sql, raw := strings.CutPrefix(literal, "`")
			if raw && strings.ContainsAny(sql, "aeiou") && !strings.Contains(golden, normalize(strings.TrimSuffix(sql, "`"))) {
				t.Errorf("%s: no call in TestStatementsFileIsCurrent sends %s", files.Position(at), literal)
			}
		}
	}
}
