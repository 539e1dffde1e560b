package httpapi

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/remote"
	"github.com/weirqueue/weir/internal/task"
)

func (a *API) routeLogs() {
	streamed(a, route{"GET /v1/tasks/{id}/logs", "get-logs", Read, "Read a task's log, or follow it"},
		`A line that starts with "[weir: " marks a gap, or the start of another attempt. An answer that cannot be completed is broken off.`,
		response("What the task wrote", "text/plain; charset=utf-8", &huma.Schema{Type: huma.TypeString}), a.logs)
}

type logsInput struct {
	ID        string `path:"id" doc:"A task's id, or a schedule's name for its last run."`
	Attempt   int    `query:"attempt" doc:"Only this attempt. The first in the task's history is 1. The default is the latest."`
	All       bool   `query:"all" doc:"If true, every attempt."`
	Stream    string `query:"stream" doc:"Only stdout, or only stderr."`
	TailBytes int    `query:"tailBytes" doc:"Start this many bytes before the end."`
	Follow    bool   `query:"follow" doc:"If true, the answer goes on until the task ends."`
}

func (a *API) logs(ctx context.Context, out *stream, in *logsInput) error {
	options := weir.LogOptions{Attempt: in.Attempt, All: in.All, Stream: weir.Stream(in.Stream), TailBytes: in.TailBytes, Follow: in.Follow}
	if !in.Follow {
		return a.queue.WriteLogs(ctx, out, in.ID, options)
	}
	ctx, leave, err := a.enter(ctx, a.followers)
	if err != nil {
		return err
	}
	defer leave()
	// The task may be silent for long, so look for errors in a short read, and then send the status.
	trial := options
	trial.Follow, trial.TailBytes = false, min(cmp.Or(options.TailBytes, 1), 1)
	if err := a.queue.WriteLogs(ctx, io.Discard, in.ID, trial); err != nil {
		return err
	}
	_, _ = out.Write(nil) // if the client has gone, ctx has ended
	return a.queue.WriteLogs(ctx, out, in.ID, options)
}

// maxLogLines is the most text in the lines of one heartbeat or settlement.
const maxLogLines = 1 << 20

// logLines are what a remote worker adds to its attempt's log.
type logLines struct {
	Lines  []string `json:"lines,omitzero" doc:"Lines for the attempt's log: at most 1,000, and 1 MiB in all. Credentials in them are masked."`
	Stream string   `json:"stream,omitzero" enum:"stdout,stderr" default:"stdout" doc:"Where the lines go."`
}

// writeTo adds the lines to the lease's log.
func (l *logLines) writeTo(ctx context.Context, lease *remote.Lease) error {
	if len(l.Lines) == 0 {
		return nil
	}
	to := task.Stdout
	switch weir.Stream(l.Stream) {
	case "", weir.Stdout:
	case weir.Stderr:
		to = task.Stderr
	default:
		return task.Invalidf("stream", `must be "stdout" or "stderr", not %.40q`, l.Stream)
	}
	var text strings.Builder
	for _, line := range l.Lines {
		if text.Len()+len(line) > maxLogLines {
			return task.Invalidf("lines", "must hold at most 1 MiB: send them in several heartbeats")
		}
		text.WriteString(strings.TrimSuffix(line, "\n"))
		text.WriteByte('\n')
	}
	return lease.AppendLog(ctx, to, []byte(mask.Text(text.String())))
}
