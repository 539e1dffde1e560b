package sqlite

import (
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func (x *txn) write(w *store.Write) store.Written {
	var done store.Written
	x.pending.moves = make([]move, 0, min(len(w.Insert)+len(w.Changes), setSize)+len(w.Claims))
	x.insertTasks(w.Insert)
	x.putKeys(w.Keys)
	edgeInserter.insert(x, w.Edges)
	x.change(w.Changes)
	x.addHistory(w)
	x.writeLogs(w.Logs)
	x.dropValues(w.DropValues)
	done.NotOwned = x.putValues(w.Values)
	done.Woke = x.wakeBlocked(w.Changes)
	x.dropRechecks(w.DropRechecks)
	recheckInserter.insert(x, w.Rechecks)
	x.deleteTasks(w.Delete)
	x.dropKeys(w.DropKeys)
	done.Promoted = x.promote(w.Promote)
	done.Claimed, done.Heads = x.claim(w.Claims, w.Owner)

	moves := x.pending.moves
	x.appendJournal(encodeActivity(w.Activity))
	x.dropEmptyLanes(moves)

	x.evict(w.Evict)
	x.putDocs(w.Docs)
	x.sweepActivity(w.Sweep.ActivityBefore)
	done.SweptLogs = w.Sweep.Logs && x.sweepLogs()
	done.Swept = x.sweepKeys(w.Sweep.KeysBefore)
	if len(w.Claims)+len(w.Docs) > 0 {
		done.DocVersion = x.docVersion()
	}
	x.wake = x.wake || done.Woke || w.Wakes()
	return done
}

func (x *txn) change(changes []task.Change) {
	was, placed := make([]placement, len(changes)), make([]placement, len(changes))
	for i := range changes {
		c := &changes[i]
		t, lane := c.Task, x.laneID(&c.Task.Lane)
		was[i], placed[i] = placement{t, &t.Status, lane}, placement{c.Body(), &c.To, lane}
		if e := c.Edited; e != nil {
			x.exec(`UPDATE weir_body SET priority = ?, terms = ?, payload = ? WHERE seq = ?`, int64(e.Priority), store.Pack(&e.Extras), e.Payload, t.Seq)
		}
		if c.Lane == nil {
			x.count(lane, t.Seq, t.State, c.To.State)
			continue
		}
		placed[i].lane = x.openLane(c.Lane)
		x.exec(`UPDATE weir_body SET lane = ? WHERE seq = ?`, placed[i].lane, t.Seq)
		x.count(lane, t.Seq, t.State, outside)
		x.count(placed[i].lane, t.Seq, outside, c.To.State)
	}
	x.displace(was)
	x.place(placed)
}
