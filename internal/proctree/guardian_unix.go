//go:build unix

package proctree

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

//go:embed guardian.sh
var guardianScript string

// guardian is started with the first command, and lasts as long as this process.
var guardian = guard{watched: map[string]struct{}{}}

// A guard keeps a shell told of the running trees, through a pipe whose closing
// makes the shell kill them. It is a shell because a second copy of this
// program would run the initializers of whatever embeds it.
type guard struct {
	mu      sync.Mutex
	watched map[string]struct{}
	shell   *exec.Cmd
	pipe    io.WriteCloser
	noShell bool // as in an empty container, where this process's death ends all others
}

func (g *guard) watch(name string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watched[name] = struct{}{}
	if g.noShell || g.tell(name+"=1\n") {
		return nil
	}
	if err := g.restart(); err != nil {
		delete(g.watched, name)
		return fmt.Errorf("starting the guardian of commands: %w", err)
	}
	return nil
}

func (g *guard) forget(names ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range names {
		delete(g.watched, name)
	}
	g.tell("unset " + strings.Join(names, " ") + "\n")
}

func (g *guard) tell(line string) bool {
	if g.shell == nil {
		return false
	}
	_, err := io.WriteString(g.pipe, line)
	return err == nil
}

func (g *guard) restart() error {
	if g.shell != nil {
		_ = g.shell.Process.Kill() // before its pipe closes, which it would take for our death
		_ = g.shell.Wait()
		g.shell = nil
	}
	shell := exec.Command("/bin/sh", "-s", "weir-guardian", markPrefix)
	shell.Dir, shell.Env = "/", []string{"PATH=/usr/bin:/bin"}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // to survive a kill of our group
	pipe, err := shell.StdinPipe()
	if err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		if g.noShell = errors.Is(err, fs.ErrNotExist); g.noShell {
			return nil
		}
		return err
	}
	g.shell, g.pipe = shell, pipe
	var script strings.Builder
	script.WriteString(guardianScript)
	for name := range g.watched {
		script.WriteString(name + "=1\n")
	}
	_, err = io.WriteString(pipe, script.String())
	return err
}
