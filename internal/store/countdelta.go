package store

import "github.com/weirqueue/weir/internal/task"

// CountDelta returns what w's Insert, Changes and Delete do to each lane's counts.
// The store adds what Promote and Claims turn out to do.
func (w *Write) CountDelta() CountDelta {
	delta := CountDelta{expect: min(len(w.Insert)+len(w.Changes)+len(w.Delete), 128)}
	for _, t := range w.Insert {
		delta.Of(&t.Lane)[t.State]++
	}
	for i := range w.Changes {
		c := &w.Changes[i]
		counts := delta.Of(&c.Task.Lane)
		counts[c.Task.State]--
		if c.Lane != nil {
			counts = delta.Of(c.Lane)
		}
		counts[c.To.State]++
	}
	for _, t := range w.Delete {
		delta.Of(&t.Lane)[t.State]--
	}
	return delta
}

// A CountDelta gathers differences in counts by lane.
type CountDelta struct {
	Lanes  []*LaneDelta
	index  map[int64]*LaneDelta // by id
	last   *LaneDelta
	expect int // how many lanes to make room for, if there is more than one
}

// A LaneDelta is one lane's part of a [CountDelta].
type LaneDelta struct {
	ID     int64
	Lane   task.Lane
	Counts task.Counts
}

// Of returns the lane's differences, for the caller to add to.
func (d *CountDelta) Of(lane *task.Lane) *task.Counts { return &d.find(lane).Counts }

// ID is lane.ID(), which it remembers for as long as the lane stays the same.
func (d *CountDelta) ID(lane *task.Lane) int64 { return d.find(lane).ID }

func (d *CountDelta) find(lane *task.Lane) *LaneDelta {
	if d.last != nil && d.last.Lane == *lane {
		return d.last
	}
	if d.last != nil && d.index == nil { // most writes touch one lane, and need no index
		d.index = make(map[int64]*LaneDelta, d.expect)
		d.index[d.last.ID] = d.last
	}
	id := lane.ID()
	d.last = d.index[id]
	if d.last == nil {
		d.last = &LaneDelta{ID: id, Lane: *lane}
		d.Lanes = append(d.Lanes, d.last)
		if d.index != nil {
			d.index[id] = d.last
		}
	}
	return d.last
}
