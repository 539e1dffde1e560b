//go:build unix

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

// A site is a folder and a store, in which a test runs real weir processes.
type site struct {
	t       *testing.T
	dir, db string
	env     []string // for the processes started from now on
}

func newSite(t *testing.T, b backend) *site {
	dir := t.TempDir()
	return &site{t: t, dir: dir, db: b.newDB(t, dir)}
}

type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr testenv.Output
	ended          chan struct{}
}

func (s *site) startWith(stdin string, args ...string) *process {
	s.t.Helper()
	return s.startProgram(stdin, "weir", args...)
}

func (s *site) startProgram(stdin, program string, args ...string) *process {
	s.t.Helper()
	p := &process{Cmd: exec.Command(program, args...), t: s.t, ended: make(chan struct{})}
	p.Dir, p.Env = s.dir, append(append(os.Environ(), "WEIR_DB="+s.db), s.env...)
	p.Stdin, p.Stdout, p.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		_ = p.Wait() // status reads the outcome
	}()
	s.t.Cleanup(p.kill)
	return p
}

func (s *site) start(args ...string) *process { return s.startWith("", args...) }

func (s *site) worker(flags ...string) *process {
	return s.start(append([]string{"run-workers", "--allow-exec"}, flags...)...)
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	<-p.ended
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// status waits for the process to end. It is -1 if a signal killed it.
func (p *process) status() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.kill()
		p.t.Fatalf("%v did not end:\n%s", p.Args, &p.stderr)
	}
	return p.ProcessState.ExitCode()
}

// exits returns the output of a process that must end with a status.
func (p *process) exits(want int) string {
	p.t.Helper()
	if got := p.status(); got != want {
		p.t.Fatalf("%v exited with %d, want %d:\n%s%s", p.Args, got, want, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

func shellTask(id string, maxRetries int, script string) weir.Spec {
	payload, _ := json.Marshal(exectask.Payload{Argv: []exectask.Arg{"sh", "-c", exectask.Arg(script)}}) // it cannot fail
	return weir.Spec{ID: id, Type: exectask.Type, MaxRetries: &maxRetries, Payload: payload}
}

func (s *site) startEnqueue(specs ...weir.Spec) *process {
	s.t.Helper()
	data, err := json.Marshal(specs)
	if err != nil {
		s.t.Fatal(err)
	}
	return s.startWith(string(data), "enqueue", "-")
}

func (s *site) enqueue(specs ...weir.Spec) { s.startEnqueue(specs...).exits(0) }

// decodeAll runs a command with --json, and returns the values that it prints.
func decodeAll[T any](s *site, args ...string) (values []T) {
	s.t.Helper()
	for line := range strings.Lines(s.start(append(args, "--json")...).exits(0)) {
		var v T
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			s.t.Fatalf("%v printed %q: %v", args, line, err)
		}
		values = append(values, v)
	}
	return values
}

func (s *site) task(id string) weir.Task { return decodeAll[weir.Task](s, "inspect", id)[0] }

func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	if !eventually(holds) {
		s.t.Fatalf("gave up waiting until %s:\n%s", what, s.start("list").exits(0))
	}
}

func (s *site) awaitState(id string, state weir.State) {
	s.t.Helper()
	s.await(id+" is "+state.String(), func() bool { return s.task(id).State == state })
}

// words reads a file that tasks append to.
func (s *site) words(name string) []string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name)) // none yet is no words
	return strings.Fields(string(data))
}

func (s *site) awaitWords(name string, n int) {
	s.t.Helper()
	s.await(name+" is written", func() bool { return len(s.words(name)) >= n })
}

func (s *site) touch(name string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), nil, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// until is shell code that waits for a file.
func until(file string) string { return "until [ -e " + file + " ]; do sleep 0.1; done; " }

// wantHistory checks a task's state, and the outcomes that led to it.
func (s *site) wantHistory(id string, state weir.State, outcomes string) weir.Task {
	s.t.Helper()
	t := s.task(id)
	var got []string
	for _, e := range t.History {
		got = append(got, string(e.Outcome))
	}
	if t.State != state || strings.Join(got, " ") != outcomes {
		s.t.Errorf("%s is %s after %v, want %s after [%s]", id, t.State, got, state, outcomes)
	}
	return t
}
