package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
)

// ownerOnly is the mode of a file that holds credentials.
const ownerOnly = 0o600

func (a *app) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write everything in the store as JSON Lines",
		Long:  "Write everything in the store, as it is at one moment, to a new file or to standard output. Workers can carry on meanwhile. Nothing is masked, so the file is private to you.",
		Example: `weir export queue.jsonl
weir export | weir import --db postgres://localhost/app -`,
		Args: needs("the name of a new file", 0, 1),
		RunE: a.withQueue(func(ctx context.Context, q *queue, args []string) error {
			if len(args) == 0 || args[0] == "-" {
				return a.exportToStdout(ctx, q)
			}
			return a.exportToFile(ctx, q, args[0])
		}),
	}
}

func (a *app) exportToStdout(ctx context.Context, q *queue) error {
	if a.out.Live() {
		return usagef("an export is not masked, so it is not shown on a terminal\nName a file, as in: %s", a.commandLine("export", "queue.jsonl"))
	}
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() && os.Stdout.Chmod(ownerOnly) != nil {
		a.warnf("could not make the file private, and it holds whatever credentials the tasks do")
	}
	counts, err := export(ctx, q, os.Stdout)
	if err == nil && !a.json {
		a.err.Print("Exported " + term.Count(counts.Total(), "task") + ".")
	}
	return err
}

func (a *app) exportToFile(ctx context.Context, q *queue, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, ownerOnly)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s already exists, and export never overwrites", path)
	} else if err != nil {
		return badInput(err)
	}
	counts, err := export(ctx, q, file)
	if err = errors.Join(err, badInput(errors.Join(file.Sync(), file.Close()))); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	result := struct {
		File   string      `json:"file"`
		Counts weir.Counts `json:"counts"`
	}{path, counts}
	return a.print(result, func() {
		a.out.Print(term.Join(": ", term.Sprintf("Exported %s to %s", term.Count(counts.Total(), "task"), path), countsText(counts)) + ".")
	})
}

// export marks a failure to write the file as bad input, not as the store's.
func export(ctx context.Context, q *queue, to *os.File) (weir.Counts, error) {
	counts, err := q.Export(ctx, to)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == to.Name() {
		err = badInput(err)
	}
	return counts, err
}
