package batch

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// oldMapsDoc says that the store's batches have been searched for maps of format 1.
const oldMapsDoc = document.UpkeepPrefix + "old-maps"

// ReserveOldMaps makes exclusive the batches that weir map stored in format 1,
// which did not mark them. It does its work once for a store.
func ReserveOldMaps(ctx context.Context, node *node.Node) error {
	if done, err := document.Read[bool](ctx, node.Store, oldMapsDoc); done || err != nil {
		return err
	}
	lanes, err := node.Store.LaneCounts(ctx, store.LaneQuery{Lane: task.Lane{Type: task.TypeExec}, OnlyBatches: true})
	lanes = slices.DeleteFunc(lanes, func(c store.LaneCount) bool {
		return c.Lane.Exclusive() || c.Counts[task.Succeeded] == c.Counts.Total()
	})
	if err != nil || len(lanes) == 0 {
		return err
	}
	for _, lane := range lanes {
		if err := reserveIfMap(ctx, node, lane.Lane); err != nil {
			return err
		}
	}
	return document.Edit(ctx, node.Store, oldMapsDoc, func(done *bool) error {
		*done = true
		return nil
	})
}

func reserveIfMap(ctx context.Context, node *node.Node, lane task.Lane) error {
	const samples = 16 // a short line, such as 1, can also be part of the command
	id, _ := task.ParseBatchID(lane.Batch)
	for page, err := range lookup.Pages(ctx, node.Store, store.Query{Lane: lane, Limit: samples, Detail: store.Full}) {
		if err != nil || !madeByMap(page, id.Name) {
			return err
		}
		break
	}
	id.Exclusive = true
	return changeBatch(ctx, node, lane.Batch, nil, func(t *task.Task, _ time.Time) (task.Change, bool) { return moveTo(t, id.String()) })
}

// madeByMap works back from tasks to the command that would have made them. A map
// is named by its folder and its command with {} for the line, so the hash proves a guess.
func madeByMap(tasks []*task.Task, hashedName string) bool {
	type command struct {
		Argv []string `json:"argv"`
		Dir  string   `json:"dir"`
	}
	var commands []command
	for _, t := range tasks {
		var c command
		if json.Unmarshal(t.Payload, &c) == nil {
			commands = append(commands, c)
		}
	}
	budget := 200 << 20 // bytes to hash: about a second's work
	for i, c := range commands {
		other := commands[(i+1)%len(commands)].Argv
		for line := range possibleLines(c.Argv, other) {
			template := lists.Map(c.Argv, func(arg string) string { return strings.ReplaceAll(arg, line, "{}") })
			name := strings.Join(append([]string{c.Dir, "map"}, template...), "\x00")
			if hashBatchName(name) == hashedName {
				return true
			}
			budget -= len(name) + 200
			if budget < 0 {
				return false
			}
		}
	}
	return false
}

// possibleLines yields each argument whole, and then the parts of an argument that reach over its first difference from other.
func possibleLines(argv, other []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if slices.ContainsFunc(argv, func(arg string) bool { return arg != "" && !yield(arg) }) || len(argv) != len(other) {
			return
		}
		alone := slices.Equal(argv, other)
		for i, arg := range argv {
			if (alone || arg != other[i]) && !yieldParts(arg, other[i], yield) {
				return
			}
		}
	}
}

func yieldParts(arg, other string, yield func(string) bool) bool {
	same := 0
	for same < min(len(arg), len(other)) && arg[same] == other[same] {
		same++
	}
	for start := same; start >= 0; start-- {
		for end := start + 1; end <= len(arg); end++ {
			if (end >= same || arg == other) && !yield(arg[start:end]) {
				return false
			}
		}
	}
	return true
}
