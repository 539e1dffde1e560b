package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"
)

func (a *app) runCommand() *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Enqueue a file's tasks, and work those only",
		Long: `Enqueue a file's tasks, work those only, and print a timeline. The exit status is 0 only if all of them have succeeded.

Running the same file from the same folder resumes it: what has ended is skipped, and what is no longer in the file is cancelled. Once all has succeeded, the next run starts anew, though a task with an id of its own never runs twice.`,
		Example: `weir run tasks.json
weir run tasks.json --count 32
weir run thumbnails.json --exec ./resize.sh`,
		Args: needs("one task file, or - for standard input", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path := cmd.Context(), args[0]
			in, err := a.openInput(ctx, path)
			if err != nil {
				return err
			}
			defer in.close()
			w, err := a.openWorker(ctx, mayCreate, &f.workerFlags)
			if err != nil {
				return err
			}
			defer w.close()
			return a.runBatch(ctx, &batchRun{
				worker: w, flags: &f, input: in, parse: w.taskFiles, name: []string{"run", in.identity(path)}, summary: a.out,
			})
		},
	}
	f.register(cmd)
	f.registerChoice(cmd)
	return cmd
}

// identity is the same for the relative and the absolute path of a file.
func (in *input) identity(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(in.folder, path)
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}
