package planner

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A walk visits some of a group's tracks, the best head first.
type walk struct {
	accept func(*task.Lane) bool
	next   frontier[*track]
}

// begin starts a walk of the turn's tracks in the classes from first to last.
func (w *walk) begin(t *turn, first, last class) {
	w.accept, w.next = t.accept, w.next[:0]
	for c := first; c <= last; c++ {
		if tracks := t.group.tracks[c]; len(tracks) > 0 {
			w.next.push(tracks[0].item, tracks[0].order)
		}
	}
}

// peek returns the next track's head, or nil.
func (w *walk) peek() *store.Head {
	for len(w.next) > 0 {
		if h := &w.next.peek().item.Head; w.accept == nil || w.accept(&h.Lane) {
			return h
		}
		w.skip()
	}
	return nil
}

func (w *walk) skip() {
	t := w.next.pop().item
	for _, child := range t.group.tracks[classOf(t.Tier)].children(t.position) {
		w.next.push(child.item, child.order)
	}
}

// best is the highest priority among the turn's tracks in the classes from first to last.
func (pl *Plan) best(t *turn, first, last class) int32 {
	pl.scratch.begin(t, first, last)
	if h := pl.scratch.peek(); h != nil {
		return h.Priority
	}
	return math.MinInt32
}

// claimFor turns what a group was given into claims.
func (pl *Plan) claimFor(t *turn) {
	n := t.given
	if t.allowance().Probe {
		pl.add(t, store.Claim{Heads: pl.leastTried(t), Limit: 1, MinPriority: math.MinInt32, Pick: store.PickRandom})
		return
	}
	if t.last == suspect && !pl.suspectsBarred && pl.best(t, suspect, suspect) >= pl.best(t, fresh, retry) {
		n -= pl.claim(t, suspect, suspect, min(1, t.retries()), t.floor)
	}
	switch {
	case t.first == suspect:
	case t.retries() >= n:
		pl.claim(t, fresh, retry, n, t.floor)
	default: // the retry budget, not age, then decides how many are retries
		n -= pl.claim(t, retry, retry, t.retries(), max(t.floor, pl.best(t, fresh, fresh)))
		pl.claim(t, fresh, fresh, n, t.floor)
	}
}

// claim adds a claim for up to limit tasks, and returns its limit. The best n tasks are on the tracks
// with the n best heads, so it names no more than those, and the next head bounds what it may take.
func (pl *Plan) claim(t *turn, first, last class, limit int, floor int32) int {
	if limit <= 0 {
		return 0
	}
	c, w := store.Claim{Limit: limit, MinPriority: floor, Pick: t.group.pick}, &pl.scratch
	w.begin(t, first, last)
	// Where the group has every seq, its best tasks are the next seqs. A store then need not merge the tracks.
	if h := w.peek(); h != nil && h.Priority >= floor && h.Seq == t.group.denseFrom && len(t.group.tracks[fresh]) > 1 {
		c.MinPriority, c.MaxSeq = h.Priority, h.Seq+int64(limit)-1
	}
	for h := w.peek(); h != nil && c.Allows(h.Priority, h.Seq); h = w.peek() {
		if len(c.Heads) == limit+pl.planner.spare && c.Pick == store.PickOldest { // a head says nothing of its track's newest task
			c.MinPriority, c.MaxSeq = h.Priority, h.Seq
			break
		}
		c.Heads = append(c.Heads, *h)
		w.skip()
	}
	if c.Heads == nil {
		return 0
	}
	pl.add(t, c)
	return limit
}

// leastTried picks one track at random among those of the lowest tier.
func (pl *Plan) leastTried(t *turn) (heads []store.Head) {
	w := &pl.scratch
	w.begin(t, t.first, t.last)
	for h := w.peek(); h != nil; h = w.peek() {
		if heads == nil || h.Tier < heads[0].Tier {
			heads = []store.Head{*h}
		} else if h.Tier == heads[0].Tier {
			heads = append(heads, *h)
		}
		w.skip()
	}
	return heads[rand.IntN(len(heads)):][:1]
}

// add appends a claim, and notes what it spends and the lock level that it needs.
func (pl *Plan) add(t *turn, c store.Claim) {
	a := t.allowance()
	retries := slices.ContainsFunc(c.Heads, func(h store.Head) bool { return h.Tier != task.Fresh })
	if retries {
		t.spend(0, c.Limit)
	}
	pl.suspectsBarred = pl.suspectsBarred || c.Heads[0].Tier == task.Suspect
	switch {
	case pl.level < Counted && (a.Cap > 0 || t.tenantLimit > 0):
		pl.Needs = Counted
	case pl.level < Locked && (a.Shared || a.SharedRetries && retries):
		pl.Needs = max(pl.Needs, Locked)
	}
	pl.Claims = append(pl.Claims, Claim{Claim: c, Group: t.group, Allowance: a, long: t.long})
}

// addChecks adds claims of no tasks for the groups whose turns come next. They show
// which heads other workers have taken, without a commit for each.
func (pl *Plan) addChecks() {
	for checks := 0; checks < pl.planner.spare && len(pl.next) > 0; checks++ {
		next := pl.next.pop().item
		if next.turn != nil {
			continue
		}
		t := &turn{group: next.group, accept: pl.offer.Accept}
		pl.expand(t.group, true)
		pl.scratch.begin(t, fresh, suspect)
		if h := pl.scratch.peek(); h != nil {
			pl.Claims = append(pl.Claims, Claim{Claim: store.Claim{Heads: []store.Head{*h}}, Group: t.group})
		}
	}
}
