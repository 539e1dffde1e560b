package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Add what export wrote, all or none",
		Long: `Add what export wrote, all or none; - is standard input. Tasks keep their ids, states and histories, and those that are already there are left as they are.

On SQLite, other writers wait meanwhile. Import only files that you trust: they can hold commands.`,
		Example: `weir import --db postgres://localhost/app queue.jsonl`,
		Args:    needs("an export, or - for standard input", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.readFile(cmd.Context(), args[0], func(name string, r io.Reader) error { return a.importFile(cmd.Context(), name, r) })
		},
	}
}

func (a *app) importFile(ctx context.Context, name string, file io.Reader) error {
	q, err := a.open(ctx, mayCreate)
	if err != nil {
		return err
	}
	defer q.close()
	imported, err := q.Import(ctx, file)
	if weir.Refused(err) {
		return usagef("%s, %w\nNothing was imported.", name, err)
	} else if err != nil {
		return err
	}
	return a.print(imported, func() {
		a.out.Print("Imported " + term.Count(imported.Added, "task") +
			textIf(imported.Duplicates > 0, ", and skipped "+term.Number(imported.Duplicates)+" imported before or already there") + ".")
		if imported.Interrupted > 0 {
			a.warnf("the export was made with %s running: stop the old store's workers, or tasks will run in both stores", term.Count(imported.Interrupted, "task"))
		}
		for _, kept := range imported.Kept {
			a.warnf("this store already had %s, and kept its own", kept)
		}
	})
}
