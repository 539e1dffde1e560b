package enqueue

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// A graph holds what the tasks of one enqueue wait for. It is linked at the
// end, since a task may name one that comes later.
type graph struct {
	successors []successor
	lastInLine map[string]int64
	waitsFor   map[int64][]int64
}

type successor struct {
	index int
	seq   int64
	after []string
	owns  func(*task.Task) bool // if set, it may come only after these tasks
}

// ownership tells the tasks whose results may be passed to p, or is nil if any may.
// It does not keep p, so that a long stream does not keep its payloads.
func ownership(p *PreparedTask) func(*task.Task) bool {
	parent, producer := p.parent, p.Task.Extras.Producer
	switch {
	case !p.afterOwnOnly:
		return nil
	case parent != nil:
		return func(t *task.Task) bool { return t.IsChildOf(parent.claimed) }
	}
	return func(t *task.Task) bool { return t.Extras.Producer == producer }
}

func (g *graph) add(p *PreparedTask, index int) {
	if p.Task.State != task.Blocked {
		return
	}
	if g.waitsFor == nil {
		g.lastInLine, g.waitsFor = map[string]int64{}, map[int64][]int64{}
	}
	seq := p.Task.Seq
	if key := p.Task.Extras.OrderingKey; key != "" {
		if ahead, ok := g.lastInLine[key]; ok {
			g.waitsFor[seq] = []int64{ahead}
		}
		g.lastInLine[key] = seq
	}
	if len(p.After) > 0 {
		g.successors = append(g.successors, successor{index: index, seq: seq, after: p.After, owns: ownership(p)})
	}
}

// link writes the edges, unless one leads to no task or they form a cycle.
func (g *graph) link(ctx context.Context, tx store.BaseTx) error {
	var ids []string
	var owners []*successor
	for i := range g.successors {
		for _, id := range g.successors[i].after {
			ids, owners = append(ids, id), append(owners, &g.successors[i])
		}
	}
	edges := make([]store.Edge, 0, len(ids))
	for part := range slices.Chunk(ids, maxWriteTasks) {
		predecessors, err := lookup.ByID(ctx, tx, part, store.Brief)
		if err != nil {
			return err
		}
		for i, predecessor := range predecessors {
			s := owners[len(edges)]
			if predecessor == nil {
				return s.refuseUnknown(part[i])
			}
			if s.owns != nil && !s.owns(predecessor) {
				return s.refuse(fmt.Sprintf("names %q, which someone else added; that needs read access", part[i]))
			}
			edges = append(edges, store.Edge{Successor: s.seq, Predecessor: predecessor.Seq})
			g.waitsFor[s.seq] = append(g.waitsFor[s.seq], predecessor.Seq)
		}
	}
	if cycle := g.cycle(); cycle != nil {
		return g.refuseCycle(ctx, tx, cycle)
	}
	for from := 0; from < len(edges); from += maxWriteTasks {
		gone, err := attach(ctx, tx, edges[from:min(from+maxWriteTasks, len(edges))])
		if err != nil {
			return err
		}
		if gone >= 0 {
			return owners[from+gone].refuseUnknown(ids[from+gone])
		}
	}
	return nil
}

// attach writes the edges, which from then on keep their predecessors from being
// pruned. It returns the index of one that came too late, or -1.
func attach(ctx context.Context, tx store.BaseTx, edges []store.Edge) (gone int, err error) {
	if _, err := tx.Write(ctx, &store.Write{Edges: edges}); err != nil {
		return 0, err
	}
	seqs := lists.Map(edges, func(edge store.Edge) int64 { return edge.Predecessor })
	predecessors, err := lookup.BySeq(ctx, tx, seqs, store.Brief)
	return slices.IndexFunc(seqs, func(seq int64) bool { return predecessors[seq] == nil }), err
}

// checkPredecessors refuses unknown ids before anything is written, for a transaction that is not ours to roll back.
func checkPredecessors(ctx context.Context, tx store.BaseTx, tasks []*PreparedTask) error {
	if !slices.ContainsFunc(tasks, hasPredecessors) {
		return nil
	}
	among := make(map[string]bool, len(tasks))
	for _, p := range tasks {
		among[p.Task.Name] = true
	}
	for i, p := range tasks {
		ids := slices.DeleteFunc(slices.Clone(p.After), func(id string) bool { return among[id] })
		predecessors, err := lookup.ByID(ctx, tx, ids, store.Brief)
		if err != nil {
			return err
		}
		if missing := slices.Index(predecessors, nil); missing >= 0 {
			return (&successor{index: i}).refuseUnknown(ids[missing])
		}
	}
	return nil
}

func (s *successor) refuseUnknown(id string) error {
	return s.refuse(fmt.Sprintf("names %q, but no task has that id", id))
}

func (s *successor) refuse(problem string) error {
	return &weirtype.ItemError{Index: s.index, Err: &task.InvalidError{Field: "after", Problem: problem}}
}

// cycle returns tasks that each wait for the next, and the last for the first,
// or nil. It keeps its own stack, as chains can be very long.
func (g *graph) cycle() []int64 {
	onPath := map[int64]bool{}
	for _, s := range g.successors {
		path := []int64{s.seq}
		for len(path) > 0 {
			seq := path[len(path)-1]
			rest := g.waitsFor[seq]
			if len(rest) == 0 {
				delete(onPath, seq)
				path = path[:len(path)-1]
				continue
			}
			onPath[seq], g.waitsFor[seq] = true, rest[1:]
			if onPath[rest[0]] {
				return path[slices.Index(path, rest[0]):]
			}
			path = append(path, rest[0])
		}
	}
	return nil
}

func (g *graph) refuseCycle(ctx context.Context, tx store.BaseTx, cycle []int64) error {
	const named = 8
	tasks, err := tx.Tasks(ctx, cycle[:min(len(cycle), named)], store.Brief)
	if err != nil {
		return err
	}
	ids := lists.Map(tasks, (*task.Task).ID)
	if len(cycle) > named {
		ids = append(ids, fmt.Sprintf("(%d more)", len(cycle)-named))
	}
	// The lowest seq in a cycle can only be in it through its "after".
	first := slices.Min(cycle)
	s := &g.successors[slices.IndexFunc(g.successors, func(s successor) bool { return s.seq == first })]
	return s.refuse("makes a cycle: " + strings.Join(append(ids, ids[0]), " waits for "))
}
