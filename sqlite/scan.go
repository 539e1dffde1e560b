package sqlite

import (
	"iter"
	"math"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// How much one page may look at, for a few milliseconds of work.
const (
	rowsPerPage   = 20_000 // of a narrow table
	probesPerPage = 2_000  // tasks that are each looked for in weir_ready
	sparePerPage  = 1_000  // runs, beyond a few for each lane
	manyLanes     = 64     // merging more than this is slow
)

// A scan gathers one page from several sources, each in order of seq. Each
// source narrows the window, so the next looks only where it could do better.
type scan struct {
	x      *txn
	q      store.Query
	window span
	found  []int64
	next   int64 // where the window was cut, if it was
}

// A scope is where tasks in one state may be.
type scope struct {
	span
	lanes map[int64]bool // nil for any
	sets  bool           // the source's rows are sets, which may start before the span
}

func (x *txn) scan(q store.Query) store.Page {
	s := scan{x: x, q: q, window: allSeqs}
	switch {
	case q.Cursor != 0 && q.Newest:
		s.window.high = q.Cursor - 1
	case q.Cursor != 0:
		s.window.low = q.Cursor + 1
	}
	if q.Term != "" {
		s.searchTerm()
	} else {
		s.search()
	}
	if q.Detail == store.Full {
		n := store.Fit(s.found, x.size)
		if n < len(s.found) {
			s.found, s.next = s.found[:n], s.found[n-1]
		}
	}
	return store.Page{Tasks: x.tasks(s.found, q.Detail), Next: s.next}
}

func (s *scan) search() {
	states, anyLane := task.States(), s.q.Lane == task.Lane{}
	if len(s.q.States) > 0 {
		states = slices.DeleteFunc(states, func(state task.State) bool { return !slices.Contains(s.q.States, state) })
	} else if anyLane {
		s.walk(`SELECT seq, 1, 0, 1 FROM weir_body WHERE`, scope{span: allSeqs}, s.q.Limit)
		return
	}
	scopes := slices.Repeat([]scope{{span: allSeqs}}, len(states))
	if !anyLane || states[0] == task.Queued {
		scopes = s.scopesOf(states)
	}
	for i, in := range scopes {
		if in.span != noSeqs {
			s.searchState(states[i], in)
		}
	}
}

// scopesOf finds, for each state, the lanes that match the query and have tasks in it.
func (s *scan) scopesOf(states []task.State) []scope {
	scopes := make([]scope, len(states))
	for i := range scopes {
		scopes[i] = scope{span: noSeqs, lanes: map[int64]bool{}}
	}
	for c := range s.x.countLanes(store.LaneQuery{Lane: s.q.Lane}) {
		bounds := s.window.overlap(c.seqs)
		for i, state := range states {
			in := &scopes[i]
			if bounds.low <= bounds.high && c.counts[state] > 0 {
				in.span, in.lanes[c.lane] = in.join(bounds), true
			}
		}
	}
	return scopes
}

func (s *scan) searchState(state task.State, in scope) {
	endedBefore := allSeqs.high
	if !s.q.EndedBefore.IsZero() {
		endedBefore = s.q.EndedBefore.UnixMicro()
	}
	switch where := tableOf[state]; {
	case where == inReady:
		s.searchQueued(in)
	case where == inRunning:
		in.sets = true
		s.walk(`SELECT seq, members, lane, coalesce(worker = ?, 1) FROM weir_running WHERE`, in, rowsPerPage, optionalText(s.q.Worker))
	case state == task.Blocked && s.q.Blocker != 0:
		s.walk(`SELECT seq, 1, lane, 1 FROM weir_waiting INDEXED BY weir_waiting_blocker WHERE state = {blocked} AND blocker = ? AND`,
			in, rowsPerPage/4, s.q.Blocker)
	case where == inWaiting:
		s.walk(`SELECT seq, 1, lane, 1 FROM weir_waiting WHERE state = ? AND`, in, rowsPerPage, state)
	case where == inSucceeded:
		s.walk(`SELECT seq, 1, lane, ended < ? FROM weir_succeeded WHERE`, in, rowsPerPage, endedBefore)
	case state == task.DeadLettered && s.q.Cause != "":
		s.walk(`SELECT seq, 1, lane, ended < ? FROM weir_failed INDEXED BY weir_failed_cause WHERE state = {dead-lettered} AND cause = ? AND`,
			in, rowsPerPage/4, endedBefore, s.q.Cause)
	default:
		s.walk(`SELECT seq, 1, lane, ended < ? FROM weir_failed WHERE state = ? AND`, in, rowsPerPage, endedBefore, state)
	}
}

// searchQueued has two ways, as weir_ready is not in order of seq. Merging its
// runs costs a seek for each; probing it for every task is quick where most are queued.
func (s *scan) searchQueued(in scope) {
	const probe = `SELECT seq, 1, lane, EXISTS (SELECT 1 FROM weir_ready r
		WHERE r.lane = t.lane AND r.rank = -t.priority AND r.seq = t.seq - t.seq % {set_size}
		AND members >> (t.seq % {set_size}) & 1 AND tier IN ({tiers})) FROM weir_body t WHERE`
	start := *s
	if len(in.lanes) > manyLanes {
		s.walk(probe, in, max(probesPerPage/4, 4*s.q.Limit))
		if len(s.found) == s.q.Limit {
			return
		}
		*s = start // searchQueued comes first, so nothing else was found
	}
	if !s.mergeRuns(in) {
		*s = start
		s.walk(probe, in, max(probesPerPage, s.q.Limit))
	}
}

// mergeRuns reports false if there are too many.
func (s *scan) mergeRuns(in scope) bool {
	budget := 3*len(in.lanes) + sparePerPage
	in.sets = true
	for lane := range in.lanes {
		for r, lowest := range s.x.runs(lane) {
			budget--
			if budget < 0 {
				return false
			}
			if lowest <= s.window.high {
				s.gather(`SELECT seq, members, lane, 1 FROM weir_ready WHERE lane = ? AND tier = ? AND rank = ? AND`,
					in, s.q.Limit, r.lane, r.tier, r.rank)
			}
			if len(s.found) >= 2*s.q.Limit {
				s.trim()
			}
		}
	}
	s.trim()
	return true
}

// runs yields each run of a lane with its lowest seq, without reading the rest of the run.
func (x *txn) runs(lane int64) iter.Seq2[run, int64] {
	return func(yield func(run, int64) bool) {
		last := run{lane: lane, rank: math.MinInt64}
		for more := true; more; {
			more = false
			for r := range x.query(`SELECT tier, rank, seq, members FROM weir_ready
				WHERE lane = ? AND (tier, rank, seq) > (?, ?, ?) ORDER BY tier, rank, seq`, lane, last.tier, last.rank, allSeqs.high).rows {
				at := run{lane, task.Tier(r.int(0)), r.int(1)}
				more = at == last
				if more {
					break // and seek past the rest
				}
				if !yield(at, r.set(2).lowest()) {
					return
				}
				last = at
			}
		}
	}
}

func (s *scan) walk(source string, in scope, budget int, args ...any) {
	s.gather(source, in, budget, args...)
	s.trim()
}

// gather looks at about budget rows of a source, which is a query that lacks only its condition on seq.
// Its columns are a set's seq and members (1 for a lone task), its lane and whether it is wanted.
func (s *scan) gather(source string, in scope, budget int, args ...any) {
	sql := source + ` seq BETWEEN ? AND ? ORDER BY seq`
	if s.q.Newest {
		sql += ` DESC`
	}
	window, full := s.window.overlap(in.span), len(s.found)+s.q.Limit
	low, last := window.low, int64(-1)
	if in.sets {
		low = setOf(low).base
	}
	for r := range s.x.query(sql, args...).with(low, window.high).rows {
		tasks := r.set(0)
		if tasks.base != last && last >= 0 && (budget <= 0 || len(s.found) >= full) {
			if !s.q.Newest {
				last = tasks.base - 1
			}
			s.cut(last)
			break
		}
		if r.int(3) != 0 && (in.lanes == nil || in.lanes[r.int(2)]) {
			for tasks.members != 0 {
				if seq := tasks.pop(false); window.has(seq) {
					s.found = append(s.found, seq)
				}
			}
		}
		last, budget = tasks.base, budget-1
	}
}

// cut ends the window, and so the page, at seq.
func (s *scan) cut(seq int64) {
	s.next = seq
	if s.q.Newest {
		s.window.low = seq
	} else {
		s.window.high = seq
	}
}

// trim keeps the first page of what was found within the window.
func (s *scan) trim() {
	s.found = slices.DeleteFunc(s.found, func(seq int64) bool { return !s.window.has(seq) })
	slices.Sort(s.found)
	if s.q.Newest {
		slices.Reverse(s.found)
	}
	if n := s.q.Limit; n > 0 && len(s.found) >= n {
		s.found = s.found[:n]
		s.cut(s.found[n-1])
	}
}
