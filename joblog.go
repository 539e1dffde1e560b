package weir

import (
	"context"
	"io"
	"log/slog"

	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// WithMaxLog sets how many bytes of output each attempt keeps. Of more than that, it
// keeps the start and the end. The default is 10 MiB, and the least is 1 KiB.
func WithMaxLog(bytes int) Option {
	return func(c *config) {
		c.MaxLog = bytes
		c.check("maxLog", atLeast(bytes, task.SmallestLog))
	}
}

// Logger returns the [Job.Logger] of the job that ctx belongs to. Outside a handler it returns [slog.Default].
func Logger(ctx context.Context) *slog.Logger {
	if job := JobFrom(ctx); job != nil {
		return job.Logger()
	}
	return slog.Default()
}

// Logger writes lines of text to the attempt's [Job.Stderr], at every level from debug up.
// Credentials in them are masked as they are in errors.
func (j *Job) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(maskedLines{j.Stderr()}, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// Stdout writes to the attempt's log, which [Queue.Logs] reads. Nothing is masked. It is safe
// for concurrent use, may wait for a store that falls behind, and fails once the attempt has ended.
func (j *Job) Stdout() io.Writer { return streamWriter{job: j.job, stream: task.Stdout} }

// Stderr is like [Job.Stdout], for the other stream.
func (j *Job) Stderr() io.Writer { return streamWriter{job: j.job, stream: task.Stderr} }

// WholeStdout is [Job.Stdout] for output that must never be cut. [WithMaxLog] does not apply to it.
// While the store takes no output, a write waits, and fails if the attempt's context ends.
func (j *Job) WholeStdout() io.Writer {
	return streamWriter{job: j.job, stream: task.Stdout, whole: true}
}

type streamWriter struct {
	job    *worker.Job
	stream task.Stream
	whole  bool
}

func (w streamWriter) Write(data []byte) (int, error) {
	if err := w.job.WriteLog(w.stream, w.whole, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// maskedLines hides credentials. Each write must be whole lines.
type maskedLines struct{ to io.Writer }

func (w maskedLines) Write(lines []byte) (int, error) {
	if _, err := io.WriteString(w.to, mask.Text(string(lines))); err != nil {
		return 0, err
	}
	return len(lines), nil
}
