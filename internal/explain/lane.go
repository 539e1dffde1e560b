package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// awaitsSlot is the reason when nothing holds a task back.
const awaitsSlot = "it is in line for a slot"

// Waits gives the reasons for the lanes' unfinished tasks, the commonest first.
// Running tasks are not waiting, and are left out.
func (s *Scene) Waits(ctx context.Context, lanes []store.LaneCount) ([]weirtype.Wait, error) {
	byReason := map[string]int64{}
	var mostScheduled store.LaneCount
	var blocked int64
	var blockedLane task.Lane
	for _, lane := range lanes {
		if n := lane.Counts[task.Blocked]; n > 0 {
			blocked, blockedLane = blocked+n, lane.Lane
		}
		before := byReason[scheduledForLater]
		if err := s.addLane(ctx, byReason, &lane); err != nil {
			return nil, err
		}
		// A held lane has a reason of its own, so it is no example.
		if byReason[scheduledForLater]-before > mostScheduled.Counts[task.Scheduled] {
			mostScheduled = lane
		}
	}
	if n := byReason[scheduledForLater]; n > 0 {
		why, err := s.whyScheduled(ctx, mostScheduled.Lane)
		if err != nil {
			return nil, err
		}
		delete(byReason, scheduledForLater)
		byReason[why] = n
	}
	if blocked > 0 {
		why, err := s.exampleOfBlocked(ctx, blockedLane)
		if err != nil {
			return nil, err
		}
		byReason[why] = blocked
	}
	waits := []weirtype.Wait{}
	for reason, n := range byReason {
		if n > 0 {
			waits = append(waits, weirtype.Wait{Tasks: n, Reason: reason})
		}
	}
	slices.SortFunc(waits, func(a, b weirtype.Wait) int {
		return cmp.Or(cmp.Compare(b.Tasks, a.Tasks), cmp.Compare(a.Reason, b.Reason))
	})
	return waits, nil
}

func (s *Scene) addLane(ctx context.Context, byReason map[string]int64, lane *store.LaneCount) error {
	queued, scheduled, retrying := lane.Counts[task.Queued], lane.Counts[task.Scheduled], lane.Counts[task.Retrying]
	if queued+scheduled+retrying == 0 {
		return nil
	}
	held, err := s.held(ctx, lane.Lane)
	if held != "" || err != nil {
		byReason[held] += queued + scheduled + retrying
		return err
	}
	byReason[scheduledForLater] += scheduled
	byReason["backing off before a retry"] += retrying
	if queued > 0 {
		tier, err := s.firstTier(ctx, lane.Lane)
		if err != nil {
			return err
		}
		why, err := s.queued(ctx, lane.Lane, tier)
		byReason[why] += queued
		return err
	}
	return nil
}

// firstTier is the tier of the lane's least tried queued tasks. Whatever holds them holds the other tiers too.
func (s *Scene) firstTier(ctx context.Context, lane task.Lane) (task.Tier, error) {
	if s.firstTiers == nil {
		queued, err := s.node.Store.QueueHeads(ctx, "")
		if err != nil {
			return task.Fresh, err
		}
		s.firstTiers = make(map[task.Lane]task.Tier, len(queued.Heads))
		for _, head := range queued.Heads {
			if tier, seen := s.firstTiers[head.Lane]; !seen || head.Tier < tier {
				s.firstTiers[head.Lane] = head.Tier
			}
		}
	}
	return s.firstTiers[lane], nil
}

func (s *Scene) exampleOfBlocked(ctx context.Context, lane task.Lane) (string, error) {
	const why = "blocked on other tasks"
	for page, err := range lookup.Pages(ctx, s.node.Store, store.Query{States: []task.State{task.Blocked}, Lane: lane, Limit: 1}) {
		if err != nil {
			return "", err
		}
		if own := s.ownWait(page[0]); own != "" {
			return fmt.Sprintf("blocked on a signal or other tasks, such as %q: %s", page[0].ID(), own), nil
		}
		example, err := s.blocked(ctx, page[0])
		return fmt.Sprintf("%s, such as %q: %s", why, page[0].ID(), example.Why), err
	}
	return why, nil
}

// held is what keeps every task of a lane from starting, whatever workers there are.
func (s *Scene) held(ctx context.Context, lane task.Lane) (string, error) {
	if since, paused := s.Pauses[lane.Queue]; paused {
		return fmt.Sprintf("queue %q has been paused for %s", lane.Queue, duration.Rough(s.Now.Sub(since))), nil
	}
	if lane.Dependency == "" {
		return "", nil
	}
	status, err := s.Dependency(ctx, lane.Dependency)
	reason, _ := holdOn(&status, &lane)
	return reason, err
}

// holdOn reports whether a lane's dependency holds its tasks: as a whole, or for their tenant or type.
func holdOn(d *guard.Status, lane *task.Lane) (reason string, held bool) {
	if d.Held {
		return d.Reason, true
	}
	for i := range d.Holds {
		if h := &d.Holds[i]; h.Held && (h.Tenant != "" && h.Tenant == lane.Tenant || h.Type == lane.Type) {
			return h.Reason, true
		}
	}
	return "", false
}

// Holding has the dependencies that hold any tasks, by name.
type Holding map[string]*guard.Status

// Add keeps d if it holds anything.
func (h Holding) Add(d *guard.Status) {
	if d.Held || len(d.Holds) > 0 {
		h[d.Dependency] = d
	}
}

// Holds reports whether one of them holds the lane's tasks.
func (h Holding) Holds(lane *task.Lane) (held bool) {
	if d := h[lane.Dependency]; d != nil {
		_, held = holdOn(d, lane)
	}
	return held
}

// queued says why a task that is due has not started.
func (s *Scene) queued(ctx context.Context, lane task.Lane, tier task.Tier) (string, error) {
	if held, err := s.held(ctx, lane); held != "" || err != nil {
		return held, err
	}
	able, slots, busy, tenantLimit := 0, 0, 0, s.node.Shared().TenantLimit(lane.Tenant)
	var fault, frozen string
	isolating := true
	for _, w := range s.Workers {
		switch {
		case !w.Alive || !w.Takes(lane):
		case w.Frozen():
			frozen = w.Name
		case w.Fault != "":
			fault = w.Fault
		default:
			able, slots, busy = able+1, slots+w.Slots, busy+w.Busy
			isolating = isolating && w.Isolating
		}
	}
	switch {
	case able == 0 && fault != "":
		return "its worker's machine has run out of something: " + fault, nil
	case able == 0 && frozen != "":
		return fmt.Sprintf("worker %s, which would run it, seems frozen", frozen), nil
	case able == 0:
		return s.NoWorker(lane), nil
	case isolating && tier != task.Suspect:
		return "its worker starts nothing for now, so that a task that was in a crash can make its last attempt alone", nil
	case slots > 0 && busy >= slots:
		return fmt.Sprintf("every slot that can run it is busy (%d)", slots), nil
	case tier == task.Suspect:
		return "it was running when a worker crashed, and such tasks run one at a time, apart from others", nil
	}
	if limited, err := s.limited(ctx, lane, tier); limited != "" || err != nil {
		return limited, err
	}
	if tenantLimit > 0 {
		return fmt.Sprintf("%s; tenant %q may run %d at once", awaitsSlot, lane.Tenant, tenantLimit), nil
	}
	return awaitsSlot, nil
}

// NoWorker says why no worker takes a lane's tasks.
func (s *Scene) NoWorker(lane task.Lane) string {
	if lane.Exclusive() {
		return s.onlyItsMap(lane.Batch)
	}
	if slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Alive && slices.Contains(w.Types, lane.Type) }) {
		return fmt.Sprintf("the workers that handle type %q are working other queues or batches", lane.Type)
	}
	return fmt.Sprintf("no running worker handles type %q", lane.Type)
}

// onlyItsMap is the reason why other workers leave the tasks of an exclusive batch.
func (s *Scene) onlyItsMap(batch string) string {
	if slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Alive && w.Batch == batch }) {
		return "only its own weir map runs it, and that is running"
	}
	return "only its own weir map runs it, and that has stopped: repeat that command to resume, or discard the rest with weir cancel --batch " + batch
}

func (s *Scene) limited(ctx context.Context, lane task.Lane, tier task.Tier) (string, error) {
	dependency := lane.Dependency
	if dependency == "" {
		return "", nil
	}
	status, err := s.Dependency(ctx, dependency)
	switch own := s.guards.TenantLimited(guard.ScopeOf(&lane), s.Now); {
	case own.Until.After(status.Until):
		return own.Reason, err
	case tier != task.Fresh && status.BudgetSize > 0 && status.Budget == 0:
		return fmt.Sprintf("the retry budget of %s is empty", dependency), err
	case status.State != guard.StateHealthy && status.State != guard.StatePartlyHeld:
		return status.Reason, err
	case status.Limit > 0 && status.InFlight >= status.Limit:
		return fmt.Sprintf("%s is at its limit of %d calls at once", dependency, status.Limit), err
	}
	return "", err
}
