package transfer

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// gone stands for a task that was pruned before the export. No task ever has this seq.
// It is in later exports, so it must be a number that other tools do not round.
const gone = 1<<53 - 1

// A move is where one of the file's tasks is in this store.
type move struct{ from, to int64 }

// A link is an added task's place under its ordering key, by the file's seqs.
type link struct {
	from, behind int64
	line         int
}

// moved turns a seq in the file into one in this store, or gone.
func (im *importer) moved(from int64) int64 {
	i, found := im.findMove(from)
	if !found {
		return gone
	}
	return im.moves[i].to
}

// movedRange returns the seqs in this store of the file's tasks from first to last.
func (im *importer) movedRange(first, last int64) (seqs []int64) {
	for i, _ := im.findMove(first); i < len(im.moves) && im.moves[i].from <= last; i++ {
		seqs = append(seqs, im.moves[i].to)
	}
	return seqs
}

func (im *importer) findMove(from int64) (index int, found bool) {
	return slices.BinarySearchFunc(im.moves, from, func(m move, from int64) int { return cmp.Compare(m.from, from) })
}

// added reports whether this import added the task that is now at seq, which is in the file or gone.
func (im *importer) added(seq int64) bool { return seq != gone && !im.had(seq) }

func (im *importer) had(seq int64) bool {
	_, found := slices.BinarySearch(im.existing, seq)
	return found
}

func (im *importer) addTasks(ctx context.Context, records []*archive.Record) error {
	tasks, ids := make([]*task.Task, len(records)), make([]string, len(records))
	lineOf := make(map[string]int, len(records))
	for i, r := range records {
		tasks[i] = r.Task.Task()
		ids[i] = tasks[i].Name
		if line, repeated := lineOf[ids[i]]; repeated {
			return refuseLine(r.Line, "id %q is also that of line %d", ids[i], line)
		}
		lineOf[ids[i]] = r.Line
	}
	holders, err := lookup.ByID(ctx, im.tx, ids, store.Full)
	if err != nil {
		return err
	}
	w := store.Write{WaitForKeys: true}
	for i, r := range records {
		t, holder := tasks[i], holders[i]
		if holder == nil {
			im.insert(&w, t, r)
			continue
		}
		if holder.Lane.Type != t.Lane.Type || task.PayloadDigest(holder.Payload) != task.PayloadDigest(t.Payload) {
			return refuseLine(r.Line, "%w", &weirtype.DuplicateError{Field: "id", Key: t.Name, Holder: weirtype.Receipt{ID: t.Name, State: holder.State}, Mismatch: true})
		}
		t.Seq, im.existing = holder.Seq, append(im.existing, holder.Seq)
		im.Duplicates++
	}
	if _, err := im.tx.Write(ctx, &w); err != nil {
		return err
	}
	for i, r := range records {
		im.moves = append(im.moves, move{from: r.Task.Seq, to: tasks[i].Seq})
	}
	return nil
}

func (im *importer) insert(w *store.Write, t *task.Task, r *archive.Record) {
	history := r.Task.History
	if t.State == task.Running {
		outcome := task.Outcome{Kind: task.KindInterrupted, Error: "it was running when it was exported"}
		change, _ := im.node.Apply(t, outcome, im.node.Now())
		t.Status, t.Lane = change.To, *cmp.Or(change.Lane, &t.Lane)
		if change.Entry != nil {
			history = append(history, *change.Entry)
			im.Interrupted++
		}
	}
	w.Insert = append(w.Insert, t)
	w.Keys = append(w.Keys, store.KeyPut{Name: task.IDKeyPrefix + t.Name, Task: t, Digest: r.Task.Digest})
	w.Rechecks = recheck.Append(im.node, w.Rechecks, t)
	if len(history) > 0 {
		w.History = append(w.History, store.TaskHistory{Task: t, Entries: history})
	}
	if behind := r.Task.RunState.Behind; behind != 0 && t.State != task.Succeeded {
		im.links = append(im.links, link{from: r.Task.Seq, behind: behind, line: r.Line})
	}
	im.blocked = im.blocked || t.State == task.Blocked
	im.Added++
}

// joinLines puts each task behind the one that was ahead of it, which may have come later in the file.
func (im *importer) joinLines(ctx context.Context) error {
	if err := checkLines(im.links); err != nil {
		return err
	}
	for links := range slices.Chunk(im.links, lookup.PageSize) {
		seqs := lists.Map(links, func(l link) int64 { return im.moved(l.from) })
		tasks, err := im.tx.Tasks(ctx, seqs, store.Brief)
		if err != nil {
			return err
		}
		w := store.Write{Locks: lateLocks}
		for i, t := range tasks {
			change := task.Change{Task: t, To: t.Status}
			change.To.RunState.Behind = im.moved(links[i].behind)
			w.Changes = append(w.Changes, change)
		}
		if _, err := im.tx.Write(ctx, &w); err != nil {
			return err
		}
	}
	im.links = nil
	return nil
}

// checkLines refuses a line that is a circle, whose tasks would wait for each other for ever.
func checkLines(links []link) error {
	reachedFrom := make([]int, len(links)) // the first walk to get there, from 1
	for start := range links {
		i, found := start, true
		for found && reachedFrom[i] == 0 {
			reachedFrom[i] = start + 1
			i, found = slices.BinarySearchFunc(links, links[i].behind, func(l link, from int64) int { return cmp.Compare(l.from, from) })
		}
		if found && reachedFrom[i] == start+1 {
			return refuseLine(links[i].line, "this task is in line behind itself")
		}
	}
	return nil
}
