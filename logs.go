package weir

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/tasklog"
)

// A Stream is one of the two outputs of an attempt.
type Stream string

// The streams. What a handler gives to its [Logger] goes to Stderr.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

var storedStreams = map[Stream]task.Stream{"": 0, Stdout: task.Stdout, Stderr: task.Stderr}

// LogOptions select from a task's log. The zero value selects all that the latest attempt has written so far.
type LogOptions struct {
	// Attempt selects one attempt. The first in the task's history is 1, and the count
	// goes on through deferrals, interruptions and replays.
	Attempt int
	// All selects every attempt, oldest first.
	All bool
	// Stream selects one stream. By default both come, in the order in which they were written.
	Stream Stream
	// TailBytes, if positive, skips all but the last so many bytes that an attempt has stored.
	TailBytes int
	// Follow waits for more, through any retries, until the task or the selected Attempt has ended.
	// It does not wait for a task that is stranded behind a failed one.
	Follow bool
}

func (o *LogOptions) request() (tasklog.Request, error) {
	stream, known := storedStreams[o.Stream]
	request := tasklog.Request{Attempt: o.Attempt, All: o.All, Stream: stream, TailBytes: o.TailBytes, Follow: o.Follow}
	switch {
	case !known:
		return request, task.Invalidf("stream", `must be "stdout" or "stderr", not %q`, o.Stream)
	case o.Attempt < 0:
		return request, task.Invalidf("attempt", "must be at least 1, not %d", o.Attempt)
	case o.Attempt > 0 && o.All:
		return request, task.Invalidf("attempt", `selects one attempt, so it cannot be used with "all"`)
	case o.TailBytes < 0:
		return request, task.Invalidf("tailBytes", "must be a number of bytes, not %d", o.TailBytes)
	}
	return request, nil
}

// A LogChunk is a piece of what an attempt wrote. It may end in the middle of a line or a character.
type LogChunk struct {
	// TaskID is the task that wrote it.
	TaskID string
	// Attempt is counted as [LogOptions.Attempt] is.
	Attempt int
	// Stream is where it was written.
	Stream Stream
	// Offset is how many bytes the attempt had written to the stream before.
	Offset int64
	// Omitted is how many bytes of the stream were not kept, just before Data.
	// It is -1 if some are missing and their number is not known.
	Omitted int64
	// Data is at most 64 KiB, and need not be text. It is overwritten by later chunks, so copy what you keep.
	Data []byte
}

// Logs yields what a task has written, whichever process ran it. Output of a running task can
// be read within a second. A schedule's name, or the id of a run, stands for the tasks of that run.
func (q *Queue) Logs(ctx context.Context, id string, options LogOptions) iter.Seq2[LogChunk, error] {
	return func(yield func(LogChunk, error) bool) {
		request, invalid := options.request()
		request.Stranded = q.stranded
		tasks, err := tasklog.Sources(ctx, q.node.Store, id)
		if err := cmp.Or(invalid, err); err != nil {
			yield(LogChunk{}, err)
			return
		}
		for _, t := range tasks {
			for piece, err := range tasklog.Read(ctx, q.node.Store, t, request) {
				if !yield(chunkOf(t, piece), err) || err != nil {
					return
				}
			}
		}
	}
}

func (q *Queue) stranded(ctx context.Context, t *task.Task) (bool, error) {
	scene, err := explain.Load(ctx, q.node)
	if err != nil {
		return false, err
	}
	reason, err := scene.Task(ctx, t)
	return reason.Stranded, err
}

func chunkOf(t *task.Task, piece tasklog.Piece) LogChunk {
	chunk := LogChunk{TaskID: t.ID(), Attempt: piece.Attempt, Stream: Stdout, Offset: piece.Offset, Omitted: piece.Omitted, Data: piece.Data}
	if piece.Stream == task.Stderr {
		chunk.Stream = Stderr
	}
	return chunk
}

// WriteLogs writes to w what [Queue.Logs] yields. It adds a line that starts with "[weir: "
// where output was not kept, and where that of another attempt or another task begins.
func (q *Queue) WriteLogs(ctx context.Context, w io.Writer, id string, options LogOptions) error {
	var last LogChunk
	midLine := false
	for chunk, err := range q.Logs(ctx, id, options) {
		if err != nil {
			return err
		}
		notes := headingNote(last, chunk, options.All) + gapNote(chunk)
		if notes != "" && midLine {
			notes = "\n" + notes
		}
		if notes != "" {
			chunk.Data = append([]byte(notes), chunk.Data...)
		}
		if _, err := w.Write(chunk.Data); err != nil {
			return err
		}
		last, midLine = chunk, !bytes.HasSuffix(chunk.Data, []byte("\n"))
	}
	return nil
}

func headingNote(last, chunk LogChunk, all bool) string {
	first := last.Attempt == 0
	switch {
	case !first && chunk.TaskID != last.TaskID:
		return fmt.Sprintf("[weir: task %s, attempt %d]\n", chunk.TaskID, chunk.Attempt)
	case chunk.Attempt != last.Attempt && (all || !first):
		return fmt.Sprintf("[weir: attempt %d]\n", chunk.Attempt)
	}
	return ""
}

func gapNote(chunk LogChunk) string {
	switch chunk.Omitted {
	case 0:
		return ""
	case tasklog.UnknownGap:
		return fmt.Sprintf("[weir: the start of %s was not kept]\n", chunk.Stream)
	}
	return fmt.Sprintf("[weir: %d bytes of %s omitted]\n", chunk.Omitted, chunk.Stream)
}
