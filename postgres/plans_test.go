package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
)

// rowsRead is how many rows and index entries of the schema tx's backend has
// read since it last reported them, which it does not do within a transaction.
func rowsRead(t *testing.T, tx *tx) (n int64) {
	check(t, tx.roundTrip(t.Context(), query(`
		select sum(pg_stat_get_xact_tuples_returned(oid))::int8 from pg_class where relnamespace = $1::regnamespace`,
		tx.store.quoted).into(&n)))
	return n
}

// populate adds n tasks in each state but running, with all that tasks can have.
func populate(t *testing.T, tx store.Tx, n int) (byState [len(task.Counts{})][]*task.Task) {
	var w store.Write
	for _, state := range slices.DeleteFunc(task.States(), func(s task.State) bool { return s == task.Running }) {
		byState[state] = newTasks(n)
		for _, tk := range byState[state] {
			tk.State = state
			switch state {
			case task.Scheduled, task.Retrying:
				tk.Due = time.Unix(1000, 0)
			case task.Blocked:
				tk.Blocker = tk.Nonce
			case task.DeadLettered:
				name := fmt.Sprint(tk.Nonce)
				tk.Cause = "broken"
				w.History = append(w.History, store.TaskHistory{Task: tk, Entries: make([]task.Entry, 1)})
				w.Keys = append(w.Keys, store.KeyPut{Name: name, Task: tk, Expires: time.Unix(1000, 0)})
				w.Rechecks = append(w.Rechecks, store.RecheckPut{At: time.Unix(1000, 0), Task: tk})
				w.Edges = append(w.Edges, store.Edge{Successor: tk.Nonce, Predecessor: tk.Nonce - 1})
				w.Docs = append(w.Docs, store.Doc{Name: name, Value: []byte("1")})
			default:
			}
			w.Insert = append(w.Insert, tk)
		}
	}
	must(tx.Write(t.Context(), &w))(t)
	return byState
}

type call func(context.Context) error

// everyCall is a little of everything, on a few tasks of its own.
func everyCall(t *testing.T, tx store.Tx) map[string]call {
	ctx, own := t.Context(), populate(t, tx, 2)
	dead, spare := own[task.DeadLettered][0], own[task.DeadLettered][1]
	name, early := fmt.Sprint(dead.Nonce), time.Unix(1, 0)
	running := must(tx.Write(ctx, claiming(1)))(t).Claimed[0]
	version := must(tx.QueueHeads(ctx, ""))(t).DocVersion
	write := func(w *store.Write) call { return func(ctx context.Context) error { return second(tx.Write(ctx, w)) } }
	scan := func(q store.Query) call {
		q.Limit = 2
		return func(ctx context.Context) error { return second(tx.Scan(ctx, q)) }
	}
	pick := func(p store.Pick) call {
		w := claiming(20)
		w.Claims[0].Pick = p
		if p != store.PickRandom {
			w.Claims[0].Heads = append(w.Claims[0].Heads, store.Head{Track: task.Track{Lane: mail, Tier: 1}})
		}
		return write(w)
	}
	edges := func(children bool) call {
		return func(ctx context.Context) error {
			return second(tx.Edges(ctx, store.EdgeQuery{From: []store.EdgeCursor{{Seq: dead.Nonce}}, Successors: children, Limit: 2}))
		}
	}
	docs := func(q store.DocQuery) call { return func(ctx context.Context) error { return second(tx.Docs(ctx, q)) } }
	queued := own[task.Queued][1]
	ends := append(succeed(running), task.Change{Task: own[task.Blocked][0], To: task.Status{State: task.Cancelled}, Lane: &task.Lane{Queue: "q"}})
	return map[string]call{
		"change":        write(&store.Write{Changes: append(ends, task.Change{Task: queued})}),
		"claim oldest":  pick(store.PickOldest),
		"claim newest":  pick(store.PickNewest),
		"claim random":  pick(store.PickRandom),
		"promote":       write(&store.Write{Promote: early, Sweep: store.Sweep{KeysBefore: early}}),
		"replace a key": write(&store.Write{Keys: []store.KeyPut{{Name: name, Task: queued, Replaces: dead.Nonce}}}),
		"delete":        write(&store.Write{Delete: []*task.Task{spare}, DropKeys: []store.KeyDrop{{Name: "k"}}, DropRechecks: []store.Recheck{{At: early}}}),
		"tasks": func(ctx context.Context) error {
			return second(tx.Tasks(ctx, seqsOf(slices.Concat(own[:]...)), store.Full))
		},
		"fit":     func(ctx context.Context) error { return second(tx.Fit(ctx, seqsOf(slices.Concat(own[:]...)))) },
		"history": func(ctx context.Context) error { return second(tx.History(ctx, []int64{dead.Seq})) },
		"keys":    func(ctx context.Context) error { return second(tx.Keys(ctx, store.KeyQuery{Names: []string{name}})) },
		"keys of two ranges": func(ctx context.Context) error {
			return second(tx.Keys(ctx, store.KeyQuery{Ranges: []store.KeyRange{{Prefix: "3"}, {Prefix: "4"}}, Limit: 2}))
		},
		"keys by prefix":       func(ctx context.Context) error { return second(tx.Keys(ctx, store.KeyQuery{Prefix: "3", Limit: 2})) },
		"queue heads":          func(ctx context.Context) error { return second(tx.QueueHeads(ctx, "")) },
		"rechecks":             func(ctx context.Context) error { return second(tx.Rechecks(ctx, time.Now(), 2)) },
		"lane counts":          func(ctx context.Context) error { return second(tx.LaneCounts(ctx, store.LaneQuery{DueBy: time.Now()})) },
		"scan by term":         scan(store.Query{Term: task.KeyTerm(name)}),
		"parents":              edges(false),
		"children":             edges(true),
		"documents by name":    docs(store.DocQuery{Names: []string{name}}),
		"documents by version": docs(store.DocQuery{Since: version}),
		"scan all":             scan(store.Query{}),
		"scan by cause":        scan(store.Query{States: []task.State{task.DeadLettered}, Cause: "broken", Cursor: 20}),
		"scan running":         scan(store.Query{States: []task.State{task.Running}, Lane: mail}),
		"scan queued":          scan(store.Query{States: []task.State{task.Queued}, Newest: true, Cursor: 1}),
		"scan cancelled":       scan(store.Query{States: []task.State{task.Retrying, task.Cancelled}, Lane: mail}),
	}
}

func second[T any](_ T, err error) error { return err }

func TestPlansMadeOnSmallTablesSuitLargeOnes(t *testing.T) {
	t.Parallel()
	for _, analyzedAt := range []int{-1, 0, 60} { // never, when empty, when small
		url := pgtest.URL(t)
		s := connect(t, url)
		must(s.Join(t.Context(), "w", nil))(t)
		if analyzedAt > 0 {
			populate(t, s, analyzedAt)
			s.pool.reset() // and its plans
		}
		for _, table := range []string{"body", "ready", "waiting", "running", "finished", "history", "key", "edge", "alarm", "document", "arrival_log"} {
			if analyzedAt >= 0 {
				pgtest.Exec(t, url, "vacuum analyze "+s.quoted+"."+table)
			}
		}
		errDone := errors.New("done")
		err := s.transact(t.Context(), store.LockNothing, func(tx *tx) error {
			for _, rows := range []int{1, 1500} {
				if rows > 1 {
					populate(t, tx, rows)
					must(tx.Write(t.Context(), claiming(250)))(t)
				}
				wantFewRowsRead(t, tx, analyzedAt)
			}
			return errDone
		})
		if !errors.Is(err, errDone) {
			t.Fatal(err)
		}
	}
}

func wantFewRowsRead(t *testing.T, tx *tx, analyzedAt int) {
	t.Helper()
	calls := everyCall(t, tx)
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		before := rowsRead(t, tx)
		check(t, calls[name](t.Context()))
		limit := int64(200)
		if slices.Contains([]string{"claim oldest", "claim newest", "claim random", "queue heads", "scan queued"}, name) {
			limit += 4 * 250 // with no cursor, these step over what was claimed
		}
		if name == "lane counts" || name == "scan cancelled" {
			limit += 250 // these count the running tasks
		}
		if read := rowsRead(t, tx) - before; read > limit {
			t.Errorf("%s read %d rows (analyzed at %d)", name, read, analyzedAt)
		}
	}
}

func TestOldSnapshotDoesNotSlowClaims(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := connect(t, url)
	must(s.Join(t.Context(), "w", nil))(t)
	insert(t, s, newTasks(5001))
	beginPgxAt(t, s, url, pgx.RepeatableRead)
	w := claiming(5000)
	w.Since = must(s.QueueHeads(t.Context(), ""))(t).Cursor
	first := must(s.Write(t.Context(), w))(t)
	next := first.Heads[0][0]
	next.Lane = mail
	w.Claims[0].Heads[0], w.Claims[0].Limit, w.Since = next, 10, first.Queue.Cursor
	check(t, s.transact(t.Context(), store.LockNothing, func(tx *tx) error {
		before := rowsRead(t, tx)
		claimed := must(tx.Write(t.Context(), w))(t).Claimed[0]
		if read := rowsRead(t, tx) - before; read > 50 || len(claimed) != 1 {
			t.Errorf("read %d rows to claim %d tasks", read, len(claimed))
		}
		return nil
	}))
}

func TestTaskCommittedBehindTheHeadIsFound(t *testing.T) {
	t.Parallel()
	for _, trimmed := range []bool{false, true} {
		url := pgtest.URL(t)
		s, other := connect(t, url), connect(t, url)
		slow := beginPgx(t, other, url)
		oldest := insert(t, slow, newTasks(1))[0]
		insert(t, other, newTasks(3))
		since := must(s.QueueHeads(t.Context(), ""))(t).Cursor
		check(t, slow.Commit())
		if trimmed {
			eventually(t, "the arrivals are trimmed", func() bool {
				pgtest.Exec(t, url, "update "+s.quoted+".meta set trimmed_at = now() - interval '1 minute'")
				other.fold(t.Context())
				var left int64
				check(t, s.read(t.Context(), query(`select count(*) from weir.arrival_log`).into(&left)))
				return left == 0
			})
		}
		got := must(s.QueueHeads(t.Context(), since))(t)
		if got.Partial == trimmed || !slices.ContainsFunc(got.Heads, func(h store.Head) bool { return h.Seq == oldest.Seq }) {
			t.Errorf("got %+v, want the task %d (trimmed: %t)", got, oldest.Seq, trimmed)
		}
	}
}

func TestFoldingChangesNoSum(t *testing.T) {
	t.Parallel()
	s := connect(t, pgtest.URL(t))
	for round := int64(1); round <= 2; round++ {
		flow := store.ActivityBucket{Queue: "q", ActivityCounts: store.ActivityCounts{Arrived: 3, Shed: 1}}
		must(s.Write(t.Context(), &store.Write{Insert: newTasks(3), Activity: []store.ActivityBucket{flow}}))(t)
		s.fold(t.Context())
		var left int64
		check(t, s.read(t.Context(), query(`select (select count(*) from weir.count_delta) + (select count(*) from weir.flow_delta)`).into(&left)))
		flow.Arrived, flow.Shed = 3*round, round
		if flows := must(s.Activity(t.Context(), time.Time{}))(t); left != 0 || !slices.Equal(flows, []store.ActivityBucket{flow}) {
			t.Fatalf("%d deltas are left, and the flows are %v", left, flows)
		}
		wantQueued(t, s, 3*round)
	}
}

func TestClaimOverManyUnevenTracksKeepsOrder(t *testing.T) {
	t.Parallel()
	s, random := connect(t, pgtest.URL(t)), rand.New(rand.NewPCG(1, 2))
	must(s.Join(t.Context(), "w", nil))(t)
	w, tasks := claiming(100), newTasks(1000)
	w.Claims[0].Heads = nil
	for i := range 20 {
		w.Claims[0].Heads = append(w.Claims[0].Heads, store.Head{Track: task.Track{Lane: task.Lane{Queue: "q", Type: fmt.Sprint(i)}}})
	}
	for _, tk := range tasks {
		tk.Lane, tk.Priority = w.Claims[0].Heads[random.IntN(1+random.IntN(1+random.IntN(20)))].Lane, random.Int32N(2)
	}
	insert(t, s, tasks)
	for round := 0; len(tasks) > 0; round, tasks = round+1, tasks[100:] {
		w.Claims[0].Pick = store.Pick(round % 2)
		sortClaimed(tasks, w.Claims[0].Pick)
		if got := must(s.Write(t.Context(), w))(t).Claimed[0]; !slices.Equal(seqsOf(got), seqsOf(tasks[:100])) {
			t.Fatalf("claimed %v, want %v", seqsOf(got), seqsOf(tasks[:100]))
		}
	}
}

func TestALoneHeadIsReportedUntilAClaimTakesIt(t *testing.T) {
	t.Parallel()
	s, tasks := connect(t, pgtest.URL(t)), newTasks(2)
	must(s.Join(t.Context(), "w", nil))(t)
	tasks[0].Lane.Tenant = "other"
	seq := insert(t, s, tasks)[1].Seq
	queue := must(s.QueueHeads(t.Context(), ""))(t)
	for _, c := range []struct {
		store.Claim
		left int64
	}{
		{store.Claim{}, seq},
		{store.Claim{Limit: 1, MinPriority: 1}, seq},
		{store.Claim{Limit: 1, MaxSeq: seq - 1}, seq},
		{store.Claim{Limit: 1}, 0},
	} {
		w := claiming(0)
		c.Heads = slices.DeleteFunc(slices.Clone(queue.Heads), func(h store.Head) bool { return h.Seq != seq || h.Gap != store.Alone })
		w.Claims[0], w.Since = c.Claim, queue.Cursor
		written := must(s.Write(t.Context(), w))(t)
		if written.Heads[0][0].Seq != c.left || (len(written.Claimed[0]) == 1) != (c.left == 0) {
			t.Errorf("%+v took %v and left %+v", c.Claim, seqsOf(written.Claimed[0]), written.Heads[0])
		}
	}
}
