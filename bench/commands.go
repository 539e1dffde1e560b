package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/weirqueue/weir"
)

func commands() suite {
	return suite{systems: []system{weirSQLite, weirPostgres}, workloads: []workload{
		{"map", mapAgainstXargs},
		{"bulk commands", bulkCommands},
		{"reading commands", readingCommands},
		{"idle worker", idleWorker},
	}}
}

// A shell runs the weir binary in a folder, on a database.
type shell struct {
	ctx          context.Context
	bin, dir, db string
	err          error // the first error; commands after it are skipped
}

func newShell(ctx context.Context, h *harness, s system) *shell {
	sh := &shell{ctx: ctx, bin: filepath.Join(h.dir, "weir")}
	if _, err := os.Stat(sh.bin); err != nil {
		build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", sh.bin, "./cmd/weir")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		sh.err = build.Run()
	}
	var dirErr, dbErr error
	sh.dir, dirErr = h.folder()
	sh.db, dbErr = h.database(ctx, s.postgres)
	sh.err = errors.Join(sh.err, dirErr, dbErr)
	return sh
}

func (sh *shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(sh.ctx, program, args...)
	cmd.Dir, cmd.Env = sh.dir, append(os.Environ(), "WEIR_DB="+sh.db)
	return cmd
}

// time runs a command and returns how many milliseconds it took.
func (sh *shell) time(stdin, program string, args ...string) float64 {
	if sh.err != nil {
		return 0
	}
	var stderr bytes.Buffer
	cmd := sh.command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		sh.err = fmt.Errorf("%s: %w: %s", args, err, &stderr)
	}
	return time.Since(began).Seconds() * 1000
}

// timeAndMemory gets the peak memory from GNU time. The figure that Go gets for a child includes this process's size.
func (sh *shell) timeAndMemory(args ...string) (ms, mb float64) {
	ms = sh.time("", "time", append([]string{"-o", "peak", "-f", "%M", sh.bin}, args...)...)
	return ms, sh.scan(filepath.Join(sh.dir, "peak"), "", 0) / 1024
}

// scan reads a number from a file: the nth field after a label.
func (sh *shell) scan(path, label string, nth int) (value float64) {
	text, err := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), label)
	if err == nil && len(strings.Fields(rest)) > nth {
		_, err = fmt.Sscan(strings.Fields(rest)[nth], &value)
	}
	sh.err = errors.Join(sh.err, err)
	return value
}

func mapAgainstXargs(ctx context.Context, h *harness, s system) ([]figure, error) {
	const xargs = "xargs -P4 -n1 true"
	sh := newShell(ctx, h, s)
	var lines strings.Builder
	for i := range h.scaled(2000) {
		fmt.Fprintln(&lines, i)
	}
	figures := []figure{
		{name: xargs, unit: milliseconds, value: sh.time(lines.String(), "xargs", "-P4", "-n1", "true")},
		{name: "map -- true", unit: milliseconds, base: xargs, value: sh.time(lines.String(), sh.bin, "map", "--count", "4", "--allow-exec", "--", "true")},
	}
	return figures, sh.err
}

func bulkCommands(ctx context.Context, h *harness, s system) (figures []figure, err error) {
	for _, size := range []struct {
		name  string
		tasks int
	}{{"100,000", 1e5}, {"a million", 1e6}} {
		sh, other := newShell(ctx, h, s), newShell(ctx, h, s)
		measure := func(sh *shell, args ...string) {
			ms, mb := sh.timeAndMemory(args...)
			name := args[0] + ", " + size.name
			figures = append(figures, figure{name: name, unit: milliseconds, value: ms, base: args[0] + ", 100,000"},
				figure{name: name + ", peak", unit: megabytes, value: mb})
		}
		exported := filepath.Join(sh.dir, "export.jsonl")
		sh.err = errors.Join(sh.err, writeTasks(filepath.Join(sh.dir, "tasks.jsonl"), h.scaled(size.tasks)))
		measure(sh, "enqueue", "tasks.jsonl")
		sh.drain(h, weir.Permanent(errors.New("no such user")))
		measure(sh, "export", exported)
		measure(other, "import", exported)
		measure(sh, "replay-failures")
		sh.drain(h, nil)
		measure(sh, "prune", "--older-than", "0s")
		if sh.err == nil {
			q, err := newWeir(ctx, h, sh.db, 1)
			sh.err = errors.Join(err, expect(ctx, q, 0, 0))
		}
		if err := errors.Join(sh.err, other.err); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

func writeTasks(path string, n int) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	for i := range n {
		p := newPayload(i)
		fmt.Fprintf(w, `{"type":"email","payload":{"n":%d,"to":%q,"subject":%q}}`+"\n", p.N, p.To, p.Subject)
	}
	return errors.Join(w.Flush(), f.Close())
}

// drain runs every queued task with a handler that returns verdict.
func (sh *shell) drain(h *harness, verdict error) {
	if sh.err != nil {
		return
	}
	var q weirQueue
	q, sh.err = newWeir(sh.ctx, h, sh.db, 2000)
	if sh.err == nil {
		email.Handle(q.Queue, func(context.Context, payload) error { return verdict })
		_, sh.err = q.Drain(sh.ctx)
	}
}

func readingCommands(ctx context.Context, h *harness, s system) (figures []figure, err error) {
	sh := newShell(ctx, h, s)
	if sh.err != nil {
		return nil, sh.err
	}
	q, err := newWeir(ctx, h, sh.db, 1)
	if err != nil {
		return nil, err
	}
	middle := h.scaled(25e5)
	sh.err = stream(ctx, q, h.scaled(5e6), 0, func(i int, spec *weir.Spec) {
		spec.Tags, spec.IdempotencyKey = []string{fmt.Sprint("order:", i)}, ""
		if i%10 == 0 {
			spec.Tags = append(spec.Tags, "common")
		}
		if i%50 == middle%50 {
			spec.IdempotencyKey = fmt.Sprint("key-", i)
		}
		if i == middle {
			spec.ID = "middle"
		}
	})
	sh.drain(h, nil)
	sh.err = errors.Join(sh.err, fill(ctx, q, h.scaled(25_000)))
	sh.drain(h, weir.Permanent(errors.New("no such user")))
	for _, args := range []string{
		"status", "inspect middle", "list --limit 50", "list --limit 50 --state dead-lettered",
		fmt.Sprint("list --tag order:", middle), fmt.Sprint("list --key key-", middle), "list --limit 50 --tag common",
	} {
		times := make([]float64, 9)
		for i := range times {
			times[i] = sh.time("", sh.bin, strings.Fields(args)...)
		}
		figures = append(figures, figure{name: args + ", at 5 million", unit: milliseconds, value: median(times)})
	}
	return figures, sh.err
}

// idleWorker reads the worker's use of the machine from Linux's /proc.
func idleWorker(ctx context.Context, h *harness, s system) ([]figure, error) {
	const ticksPerSecond, utime, stime = 100, 11, 12
	sh := newShell(ctx, h, s)
	sh.time(`{"type":"other"}`, sh.bin, "enqueue", "-")
	cmd := sh.command(sh.bin, "run-workers", "--watch")
	if err := errors.Join(sh.err, cmd.Start()); err != nil {
		return nil, err
	}
	defer func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }()
	proc, span := fmt.Sprintf("/proc/%d/", cmd.Process.Pid), time.Duration(h.scaled(20_000))*time.Millisecond
	used := func() float64 { return sh.scan(proc+"stat", ")", utime) + sh.scan(proc+"stat", ")", stime) }
	time.Sleep(time.Second)
	before := used()
	time.Sleep(span)
	figures := []figure{
		{unit: percent, value: 100 * (used() - before) / ticksPerSecond / span.Seconds()},
		{name: "idle worker, resident", unit: megabytes, value: sh.scan(proc+"status", "VmRSS:", 0) / 1024},
	}
	return figures, sh.err
}
