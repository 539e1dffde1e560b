package exectask

import (
	"io"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/mask"
)

// keptOutput is how much of the end of each stream a [Result] has.
const keptOutput = 16 << 10

// An output takes what one command writes: all of it for the log, and the ends for the result.
type output struct {
	stdout, stderr       stream
	stdoutEnd, stderrEnd tail
	exactEnd             *tail // of stdout before it was masked; nil if the command has no credentials
}

func (r *runner) capture(job *weir.Job, p *Payload) *output {
	o := &output{}
	// Programs print their settings on stdout, so only sure credentials are masked there.
	o.stdout.open = func() *mask.Writer {
		secrets := r.secrets(p, mask.IsCredential)
		if len(secrets) > 0 {
			o.exactEnd = &tail{}
			o.stdout.unmasked = append(o.stdout.unmasked, o.exactEnd)
		}
		if r.wholeStdout {
			o.stdout.unmasked = append(o.stdout.unmasked, job.WholeStdout())
			return mask.NewWriter(&o.stdoutEnd, secrets)
		}
		return mask.NewWriter(io.MultiWriter(&o.stdoutEnd, job.Stdout()), secrets)
	}
	o.stderr.open = func() *mask.Writer {
		mayBeSecret := func(name, _ string) bool { return mask.SecretVariable(name) }
		return mask.NewWriter(io.MultiWriter(&o.stderrEnd, job.Stderr()), r.secrets(p, mayBeSecret))
	}
	return o
}

// secrets returns the credentials in a command's arguments, and the values of the variables that isSecret picks.
func (r *runner) secrets(p *Payload, isSecret func(name, value string) bool) []string {
	secrets := mask.InArguments(lists.Convert[string](p.Argv))
	for _, env := range [...]map[string]string{r.env, p.Env} {
		for name, value := range env {
			if isSecret(name, value) {
				secrets = append(secrets, value)
			}
		}
	}
	return secrets
}

// finish is called after the command's last write.
func (o *output) finish(exitCode int) Result {
	o.stdout.flush()
	o.stderr.flush()
	return Result{
		ExitCode: exitCode, Stdout: o.stdoutEnd.String(), Stderr: o.stderrEnd.String(),
		Truncated: o.stdoutEnd.cut || o.stderrEnd.cut,
	}
}

// encode returns what to store for the result of finish. The tasks that come after it, and map, need its exact stdout too.
func (o *output) encode(result Result) ([]byte, error) {
	masked, err := jsonv2.Marshal(&result)
	if err != nil || o.exactEnd == nil || o.exactEnd.String() == result.Stdout {
		return masked, err
	}
	result.Stdout, result.Truncated = o.exactEnd.String(), o.exactEnd.cut || o.stderrEnd.cut
	exact, err := jsonv2.Marshal(&result)
	return mask.JoinResults(masked, exact), err
}

// A stream is stdout or stderr. It saves its error for the end, so that the command is not cut off midway.
type stream struct {
	open     func() *mask.Writer // called at the first write, to save work for a silent command
	masked   *mask.Writer
	unmasked []io.Writer
	err      error
}

func (s *stream) Write(data []byte) (int, error) {
	if s.masked == nil {
		s.masked = s.open()
	}
	s.writeTo(s.masked, data)
	for _, w := range s.unmasked {
		s.writeTo(w, data)
	}
	return len(data), nil
}

func (s *stream) writeTo(w io.Writer, data []byte) {
	if s.err == nil {
		_, s.err = w.Write(data)
	}
}

func (s *stream) flush() {
	if s.masked != nil && s.err == nil {
		s.err = s.masked.Flush()
	}
}

// A tail keeps the end of what is written to it.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	end := p[max(len(p)-keptOutput, 0):]
	extra := max(len(t.data)+len(end)-keptOutput, 0)
	t.cut = t.cut || len(t.data)+len(p) > keptOutput
	t.data = append(slices.Delete(t.data, 0, extra), end...)
	return len(p), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.data), "\uFFFD") }
