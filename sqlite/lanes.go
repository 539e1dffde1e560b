package sqlite

import (
	"cmp"
	"fmt"

	"github.com/weirqueue/weir/internal/task"
)

// mostCachedLanes bounds each half of a laneCache.
const mostCachedLanes = 1 << 16

// A laneCache is what a connection remembers of weir_lane_name. It is right for as long as no lane is deleted.
type laneCache struct {
	version int64 // of weir_meta.lane_version
	names   map[int64]task.Lane
	ids     map[int64]int64 // by hash

	last   task.Lane // the last one whose id was found
	lastID int64
}

func remember[V any](cache *map[int64]V, key int64, value V) {
	if *cache == nil || len(*cache) >= mostCachedLanes {
		*cache = map[int64]V{}
	}
	(*cache)[key] = value
}

// laneCache returns the connection's cache, which it first empties if that is out of date.
func (x *txn) laneCache() *laneCache {
	if version := x.meta().laneVersion; x.lanes.version != version {
		*x.lanes = laneCache{version: version}
	}
	return x.lanes
}

// lane reads the names in the first five columns.
func (r row) lane() task.Lane {
	return task.Lane{Queue: r.text(0), Type: r.text(1), Dependency: r.text(2), Tenant: r.text(3), Batch: r.text(4)}
}

// findLane returns the names of a lane, unless it has been deleted.
func (x *txn) findLane(id int64) (lane task.Lane, found bool) {
	cache := x.laneCache()
	if lane, found = cache.names[id]; found {
		return lane, true
	}
	for r := range x.query(`SELECT queue, type, dependency, tenant, batch FROM weir_lane_name WHERE id = ?`, id).rows {
		lane, found = r.lane(), true
		remember(&cache.names, id, lane)
	}
	return lane, found
}

// lane returns the names of a lane that has tasks.
func (x *txn) lane(id int64) task.Lane {
	lane, found := x.findLane(id)
	if !found {
		x.fail(fmt.Errorf("the database is damaged: lane %d is missing", id))
	}
	return lane
}

// laneID returns 0, which is the id of no lane, if the lane has no tasks.
func (x *txn) laneID(lane *task.Lane) int64 {
	cache := x.laneCache()
	if cache.lastID != 0 && cache.last == *lane {
		return cache.lastID
	}
	hash := lane.ID()
	id := cache.ids[hash]
	if id == 0 {
		// Lanes are mostly used in the order of their ids, so the next few will be wanted too.
		for r := range x.query(`SELECT id, hash FROM weir_lane_name WHERE id >= (SELECT id FROM weir_lane_name WHERE hash = ?) ORDER BY id LIMIT 8`, hash).rows {
			id = cmp.Or(id, r.int(0))
			remember(&cache.ids, r.int(1), r.int(0))
		}
	}
	cache.last, cache.lastID = *lane, id
	return id
}

// openLane returns the id of a lane that is to get a task, and adds the lane if it is new.
func (x *txn) openLane(l *task.Lane) int64 {
	id := x.laneID(l)
	if id == 0 {
		x.changedLanes = true
		hash := l.ID()
		id = x.query(`SELECT max(id) FROM weir_lane_name`).first() + 1
		x.exec(`INSERT OR FAIL INTO weir_lane_name VALUES (?, ?, ?, ?, ?, ?, ?)`, id, hash, l.Queue, l.Type, l.Dependency, l.Tenant, l.Batch)
		remember(&x.lanes.ids, hash, id)
	}
	return id
}

// dropEmptyLanes deletes the lanes that moves, which are in the journal, have left without tasks.
func (x *txn) dropEmptyLanes(moves []move) {
	var dropped int
	for _, m := range moves {
		if m.to != outside {
			continue
		}
		x.foldJournal()
		if x.exec(`DELETE FROM weir_count WHERE lane = ?
			AND queued + scheduled + blocked + running + retrying + succeeded + dead_lettered + cancelled = 0`, m.lane) > 0 {
			dropped += x.exec(`DELETE FROM weir_lane_name WHERE id = ?`, m.lane)
		}
	}
	if dropped > 0 {
		x.changedLanes = true
		x.meta().laneVersion++
		x.exec(`UPDATE weir_meta SET lane_version = lane_version + 1`)
	}
}
