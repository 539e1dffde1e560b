package exectask

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/proctree"
	"github.com/weirqueue/weir/internal/steprequest"
	"github.com/weirqueue/weir/internal/worker"
)

const defaultKillAfter = 10 * time.Second

type runner struct {
	dir         string
	env         map[string]string
	exits       ExitStatuses
	killAfter   time.Duration
	wholeStdout bool
	lastFound   atomic.Pointer[foundProgram]
}

func newRunner(options []Option) *runner {
	r := &runner{}
	for _, option := range options {
		option(r)
	}
	return r
}

func (r *runner) run(ctx context.Context, job *weir.Job, p Payload) (json.RawMessage, error) {
	parents, err := writeResults(job.Parents(ctx))
	if err != nil {
		return nil, notStarted(fmt.Errorf("writing the results of the tasks that it comes after: %w", err))
	}
	if parents != "" {
		defer os.Remove(parents)
	}
	cmd, err := r.command(p)
	if err != nil {
		return nil, err
	}
	ctx, socket, stopServing := serveRequests(ctx)
	defer stopServing()
	cmd.Env = slices.Concat(environment(cmd, r.env, p.Env), taskVariables(ctx, job, parents), socket)

	out := r.capture(job, &p)
	exits, killAfter := &p.ExitStatuses, cmp.Or(duration.FromMillis(p.KillAfterMs), r.killAfter, defaultKillAfter)
	if exits.isZero() {
		exits = &r.exits
	}
	attempt := worker.JobFrom(ctx)
	err = proctree.Run(ctx, proctree.Command{
		Cmd: cmd, Stdin: []byte(p.Stdin), Stdout: &out.stdout, Stderr: &out.stderr,
		Succeeds: exits.succeeds, KillAfter: killAfter, KillNow: attempt.AllowCleanUp(killAfter),
	})
	if cmd.ProcessState == nil {
		return nil, notStarted(startError(cmd.Args[0], cmd.Dir, err))
	}

	result := out.finish(cmd.ProcessState.ExitCode())
	if cause := context.Cause(ctx); steprequest.EndsAttempt(cause) {
		return nil, cause
	}
	if err != nil {
		err = blameFullDisk(failure(attempt, exits, result, err), cmd.Dir, result.Stderr)
	} else if r.wholeStdout && out.stdout.err != nil {
		err = fmt.Errorf("it ran, but its output could not be stored: %w", out.stdout.err)
	}
	data, encodeErr := out.encode(result)
	return data, cmp.Or(err, encodeErr)
}
