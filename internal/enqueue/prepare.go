package enqueue

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// A PreparedTask is checked, has its defaults, and is ready to be added.
type PreparedTask struct {
	Task  task.Task
	After []string // the ids of its predecessors

	// These are set when it is added.
	Holder    *task.Task // Task itself, or the one that it duplicates
	Duplicate bool
	Pruned    bool // the holder no longer exists

	parent         *Parent // if it is a child
	afterOwnOnly   bool
	keys           []wantedKey // in order of precedence
	reject         bool        // a duplicate of its idempotency key is an error
	refusalCounted bool        // so that a caller who waits for room is counted only once
}

type keyKind uint8

const (
	idKey keyKind = iota
	batchKey
	childKey
	mergedKey // see [mergedKeyOf]
	idempotencyKey
	uniqueKey
)

type wantedKey struct {
	kind    keyKind
	name    string
	digest  int64
	expires time.Time
}

// Receipt is what became of the task, once it has been added.
func (p *PreparedTask) Receipt() weirtype.Receipt {
	return weirtype.Receipt{ID: p.Holder.ID(), Duplicate: p.Duplicate, State: p.Holder.State, Pruned: p.Pruned}
}

// Prepare checks spec and fills in its defaults.
func Prepare(node *node.Node, spec task.Spec, compact task.Compactor) (*PreparedTask, error) {
	if err := task.NormalizeWith(&spec, compact, node.Settings.MaxPayload); err != nil {
		return nil, err
	}
	p := &PreparedTask{After: spec.After, afterOwnOnly: spec.AfterOwnOnly}
	if spec.ID != "" {
		p.keys = append(p.keys, wantedKey{kind: idKey, name: task.IDKeyPrefix + spec.ID, digest: task.SpecDigest(&spec).Short()})
	}
	if err := fillDefaults(node, &spec); err != nil {
		return nil, err
	}
	now := node.Now()
	p.Task, p.reject = task.New(&spec, task.NewNonce(rand.Uint64()), now), spec.RejectDuplicates
	if key := spec.IdempotencyKey; key != "" {
		p.keys = append(p.keys, wantedKey{
			kind: idempotencyKey, name: task.TypedKey(task.IdempotencyKeyPrefix, &p.Task, key),
			digest: task.PayloadDigest(spec.Payload).Short(), expires: now.Add(spec.KeyWindow),
		})
	}
	if key := spec.UniqueKey; key != "" {
		p.keys = append(p.keys, wantedKey{kind: uniqueKey, name: task.TypedKey(task.UniqueKeyPrefix, &p.Task, key)})
	}
	return p, nil
}

func fillDefaults(node *node.Node, spec *task.Spec) error {
	task.FillDefaults(spec, node.Latest().Types[spec.Type])
	if spec.Type == task.TypeHTTP {
		origin, err := task.OriginOf(spec.Payload)
		if err != nil {
			return err
		}
		spec.Dependency = cmp.Or(spec.Dependency, origin)
	}
	fillLastDefaults(node, spec)
	return nil
}

func fillLastDefaults(node *node.Node, spec *task.Spec) {
	if spec.Dependency != "" {
		defaults := node.Latest().Dependencies
		task.FillDefaults(spec, defaults[spec.Dependency])
		task.FillDefaults(spec, defaults[""])
	}
	task.FillDefaults(spec, task.Defaults(spec.Type))
}

// Template is what the settings make of a task that names only its type and dependency.
func Template(node *node.Node, taskType, dependency string) task.Task {
	spec := task.Spec{Type: taskType, Dependency: dependency}
	task.FillDefaults(&spec, node.Latest().Types[taskType])
	fillLastDefaults(node, &spec)
	return task.New(&spec, 0, node.Now())
}

// Prepare is [Prepare] for a payload that may come from anywhere.
func (e *Enqueuer) Prepare(spec task.Spec) (*PreparedTask, error) {
	return Prepare(e.Node, spec, task.CompactJSON)
}

// PrepareAll prepares each spec. An error is a [*weirtype.ItemError].
func (e *Enqueuer) PrepareAll(specs List) ([]*PreparedTask, error) {
	tasks := make([]*PreparedTask, specs.Len)
	for i := range tasks {
		spec, err := specs.Spec(i)
		if err == nil {
			tasks[i], err = Prepare(e.Node, spec, specs.Compact)
		}
		if err != nil {
			return nil, &weirtype.ItemError{Index: i, Err: err}
		}
		tasks[i].refusalCounted = specs.refusalCounted
	}
	return tasks, nil
}

// SetBatchKey makes the task a duplicate of any other with the same key, whatever its other keys say.
func (p *PreparedTask) SetBatchKey(key string) {
	p.Task.Extras.BatchKey = key
	p.keys = slices.Insert(p.keys, 0, wantedKey{kind: batchKey, name: task.BatchKeyPrefix + key})
}
