package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/filter"
	"github.com/weirqueue/weir/internal/prune"
)

func (a *app) pruneCommand() *cobra.Command {
	var f filterFlags
	var p filter.Prune
	age := duration.Value(filter.DefaultPruneAge)
	cmd := &cobra.Command{
		Use:        "prune [ID...]",
		SuggestFor: []string{"erase", "delete", "purge", "rm"},
		Short:      "Delete finished tasks, or erase a customer's data",
		Long: `Delete finished tasks and their history. By default, it deletes the tasks that succeeded more than --older-than ago. Use --state for other states. A task given by id is deleted whatever its age.

Without --named, it keeps the succeeded tasks that would otherwise run again: those with ids of your own, and those of unfinished batches. A task is always kept while an unfinished task depends on it.

With --erase, it cancels and deletes every task of a --tenant or with a --tag, whatever its state or age. Their keys, logs and other data are deleted too. This cannot be undone, so try --dry-run first. On SQLite this rebuilds the file, and workers wait meanwhile. The exit status is 3 if a task had to be kept.`,
		Example: `weir prune --older-than 24h
weir prune --state dead-lettered,cancelled --older-than 30d --dry-run
weir prune nightly-backup
weir prune --tenant acme --erase`,
	}
	cmd.RunE = a.withTasks(func(ctx context.Context, q *queue, ids []string) error {
		if cmd.Flags().Changed("older-than") {
			p.OlderThan = new(time.Duration(age))
		}
		if p.Erase && f.Tenant == "" && f.Tag == "" {
			return usagef("--erase needs --tenant or --tag, to say whose data to erase")
		}
		return a.prune(ctx, q, f.with(ids), p)
	})
	f.register(cmd, "succeeded (the default), dead-lettered or cancelled, with commas between")
	cmd.Flags().Var(&age, "older-than", "only tasks that ended this long ago or more; 0 is all")
	cmd.Flags().BoolVar(&p.Named, "named", false, "also delete succeeded tasks that have your own id or are in an unfinished batch; they can then run again")
	cmd.Flags().BoolVar(&p.Erase, "erase", false, "erase all data of the --tenant or --tag, unfinished tasks too")
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "only say how many")
	return cmd
}

func (a *app) prune(ctx context.Context, q *queue, f weir.Filter, p filter.Prune) error {
	pruned, err := p.Run(ctx, q.Queue, f)
	if err == nil && pruned.Count == 0 {
		err = a.warnOfUnknown(ctx, q, f)
	}
	if err != nil {
		return err
	}
	result := struct {
		weir.Pruned
		DryRun bool `json:"dryRun"`
	}{pruned, p.DryRun}
	err = a.print(result, func() {
		if p.Erase {
			a.sayChanged(changed{pruned.Count, p.DryRun}, "erase", "erased")
		} else {
			a.sayChanged(changed{pruned.Count, p.DryRun}, "prune", "pruned")
		}
		for _, kept := range pruned.Kept {
			a.out.Hanging("", keptText(kept))
		}
		for _, note := range pruned.Notes {
			a.out.Hanging("", term.Plain(note))
		}
		if age := p.Age(f); age > 0 && (pruned.Count == 0 || filter.Narrows(f)) {
			a.note(term.Dim.On(term.Sprintf("Tasks that ended in the last %s are kept: see --older-than.", duration.Format(age))))
		}
	})
	if err == nil && p.Erase && len(pruned.Kept) > 0 {
		return exitWith(exitUnfinished)
	}
	return err
}

func keptText(kept weir.Kept) term.Text {
	reason := prune.Reason(kept.Reason)
	return term.Plain(kept.String()) + textIf(reason == prune.Named || reason == prune.OpenBatch, " See --named.")
}
