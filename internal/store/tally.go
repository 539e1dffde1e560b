package store

import "github.com/weirqueue/weir/internal/task"

// Tally returns what w's Insert, Changes and Delete do to each lane's counts.
// The store adds what Promote and Claims turn out to do.
func (w *Write) Tally() Tally {
	var tally Tally
	for _, t := range w.Insert {
		tally.Of(&t.Lane)[t.State]++
	}
	for i := range w.Changes {
		c := &w.Changes[i]
		counts := tally.Of(&c.Task.Lane)
		counts[c.Task.State]--
		if c.Lane != nil {
			counts = tally.Of(c.Lane)
		}
		counts[c.To.State]++
	}
	for _, t := range w.Delete {
		tally.Of(&t.Lane)[t.State]--
	}
	return tally
}

// A Tally gathers differences in counts by lane, and hashes each lane once.
type Tally struct {
	Lanes []*LaneTally
	index map[task.Lane]*LaneTally
	last  *LaneTally
}

// A LaneTally is one lane's part of a [Tally].
type LaneTally struct {
	ID     int64
	Lane   task.Lane
	Counts task.Counts
}

// Of returns the lane's differences, for the caller to add to.
func (t *Tally) Of(lane *task.Lane) *task.Counts { return &t.find(lane).Counts }

// ID is lane.ID(), remembered.
func (t *Tally) ID(lane *task.Lane) int64 { return t.find(lane).ID }

func (t *Tally) find(lane *task.Lane) *LaneTally {
	if t.last != nil && t.last.Lane == *lane {
		return t.last
	}
	found := t.index[*lane]
	if found == nil {
		found = &LaneTally{ID: lane.ID(), Lane: *lane}
		t.Lanes = append(t.Lanes, found)
		// Most writes touch one lane, and need no index.
		if len(t.Lanes) == 2 {
			t.index = map[task.Lane]*LaneTally{t.last.Lane: t.last}
		}
		if t.index != nil {
			t.index[*lane] = found
		}
	}
	t.last = found
	return found
}
