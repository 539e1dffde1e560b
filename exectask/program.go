package exectask

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/machine"
	"github.com/weirqueue/weir/internal/proctree"
)

// A foundProgram caches one search of the worker's PATH.
type foundProgram struct {
	program, path string
	at            time.Time
}

func (r *runner) command(p Payload) (*exec.Cmd, error) {
	program, dir := string(p.Argv[0]), cmp.Or(string(p.Dir), r.dir)
	path, err := r.locate(program, dir, p.Env)
	if err != nil {
		return nil, startError(program, dir, err)
	}
	cmd := exec.Command(path, lists.Convert[string](p.Argv[1:])...)
	cmd.Args[0], cmd.Dir = program, dir
	return cmd, nil
}

// locate finds a program on the PATH that the command will have.
func (r *runner) locate(program, dir string, env map[string]string) (string, error) {
	if filepath.Base(program) != program {
		return program, nil
	}
	for _, set := range []map[string]string{env, r.env} {
		if list, ok := set["PATH"]; ok {
			path, err := proctree.LookPath(program, list, dir)
			if err != nil {
				err = errNotOnOwnPath
			}
			return path, err
		}
	}
	// Searching the PATH costs a tenth of what running a short command does.
	if last := r.lastFound.Load(); last != nil && last.program == program && time.Since(last.at) < time.Second {
		return last.path, nil
	}
	path, err := exec.LookPath(program)
	if err == nil {
		r.lastFound.Store(&foundProgram{program, path, time.Now()})
	}
	return path, err
}

var errNotOnOwnPath = errors.New("it was not found in the PATH that its env sets")

// startError names the cause. The system gives one error for a missing folder and a missing program.
func startError(program, dir string, err error) error {
	if dir != "" {
		if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
			return fmt.Errorf("cannot run in %q: there is no such folder", dir)
		}
	}
	switch {
	case errors.Is(err, exec.ErrNotFound) && strings.Contains(program, " "):
		return fmt.Errorf("program %q was not found: give each argument separately, or name a shell", program)
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("program %q was not found in the worker's PATH", program)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("program %q, or the interpreter on its first line, was not found", program)
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok && !machine.IsFault(err) { // some faults are known only by the operation
		err = path.Err
	}
	return fmt.Errorf("cannot run %q: %w", program, err)
}
