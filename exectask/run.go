package exectask

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/proctree"
)

const (
	keptOutput   = 16 << 10
	keptLine     = 500
	exitTempFail = 75 // EX_TEMPFAIL of sysexits.h
)

type runner struct {
	dir    string
	env    map[string]string
	outlet *outlet
	found  atomic.Pointer[location]
}

// A location is where on the PATH a program was.
type location struct {
	program, path string
	at            time.Time
}

func newRunner(options []Option) *runner {
	r := &runner{}
	for _, option := range options {
		option(r)
	}
	return r
}

func (r *runner) run(ctx context.Context, job *weir.Job, p Payload) (json.RawMessage, error) {
	parents, err := writeParents(ctx, job)
	if err != nil {
		return nil, fmt.Errorf("writing the results of the tasks that it comes after: %w", err)
	}
	if parents != "" {
		defer os.Remove(parents)
	}
	cmd := r.command(p)
	cmd.Env = append(environment(cmd, r.env, p.Env), taskVariables(ctx, job, parents)...)

	stdout, stderr := &tail{limit: keptOutput}, &tail{limit: keptOutput}
	command := proctree.Command{Cmd: cmd, Stdin: []byte(p.Stdin), Stdout: stdout, Stderr: stderr}
	var whole spool
	defer whole.close()
	if r.outlet != nil {
		command.Stdout = io.MultiWriter(stdout, &whole)
	}
	err = proctree.Run(ctx, command)
	if cmd.ProcessState == nil {
		return nil, startError(cmd, err)
	}

	result := Result{
		ExitCode: cmd.ProcessState.ExitCode(), Truncated: stdout.cut || stderr.cut,
		Stdout: stdout.String(), Stderr: hide(stderr.String(), r.env, p.Env),
	}
	if err != nil {
		err = exitError(err, result)
	} else if err = r.outlet.write(&whole); err != nil {
		err = weir.Permanent(fmt.Errorf("it ran, but its output could not be passed on: %w", err))
	}
	data, encodeErr := jsonv2.Marshal(&result)
	return data, cmp.Or(err, encodeErr)
}

func (r *runner) command(p Payload) *exec.Cmd {
	args := make([]string, len(p.Argv)-1)
	for i, arg := range p.Argv[1:] {
		args[i] = string(arg)
	}
	program := string(p.Argv[0])
	cmd := exec.Command(r.locate(program), args...)
	cmd.Args[0] = program
	cmd.Dir = cmp.Or(string(p.Dir), r.dir)
	return cmd
}

// locate remembers the last program for a second: searching the PATH costs a tenth of what running a short one does.
func (r *runner) locate(program string) string {
	if last := r.found.Load(); last != nil && last.program == program && time.Since(last.at) < time.Second {
		return last.path
	}
	if filepath.Base(program) != program {
		return program
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return program // for the command to report
	}
	r.found.Store(&location{program, path, time.Now()})
	return path
}

// startError tells apart the causes that the system reports alike.
func startError(cmd *exec.Cmd, err error) error {
	if cmd.Dir != "" {
		if info, statErr := os.Stat(cmd.Dir); statErr != nil || !info.IsDir() {
			return fmt.Errorf("cannot run in %q: there is no such folder", cmd.Dir)
		}
	}
	program := cmd.Args[0]
	switch {
	case errors.Is(err, exec.ErrNotFound) && strings.Contains(program, " "):
		return fmt.Errorf("program %q was not found: give each argument apart, or name a shell", program)
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("program %q was not found in the worker's PATH", program)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("program %q, or the interpreter on its first line, was not found", program)
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	return fmt.Errorf("cannot run %q: %w", program, err)
}

func exitError(err error, result Result) error {
	if line := lastLine(result.Stderr); line != "" {
		err = fmt.Errorf("%w: %s", err, line)
	}
	if result.ExitCode == exitTempFail {
		return weir.Unavailable(err)
	}
	return err
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	line := strings.ReplaceAll(text[strings.LastIndexAny(text, "\r\n")+1:], "\t", " ") // tables would show it escaped
	if len(line) > keptLine {
		return "…" + strings.ToValidUTF8(line[len(line)-keptLine:], "")
	}
	return strings.TrimSpace(line)
}
