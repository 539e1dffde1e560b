//go:build unix

package exectask_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtest"
)

func TestErrorsSayWhatHappened(t *testing.T) {
	t.Parallel()
	q, dir := newQueue(t), t.TempDir()
	argv := func(args ...exectask.Arg) exectask.Payload { return exectask.Payload{Argv: args} }
	for want, p := range map[string]exectask.Payload{
		"exit status 3: last line": shell(dir, `printf 'first\nlast\tline\n\n' >&2; exit 3`),
		"exit status 1":            shell(dir, `echo not this; exit 1`),
		`exit status 1: \x1b]0;a`:  shell(dir, `printf '\033[2J\033]0;a' >&2; exit 1`),
		"signal: killed":           shell(dir, `kill -9 $$`),

		`program "gzpi" was not found in the worker's PATH`:                              argv("gzpi"),
		`program "echo a" was not found: give each argument separately, or name a shell`: argv("echo a"),
		`program "./no", or the interpreter on its first line, was not found`:            argv("./no"),
		`cannot run "/dev/null": permission denied`:                                      argv("/dev/null"),
		`cannot run in "/no/such": there is no such folder`:                              shell("/no/such", "true"),
	} {
		if got := weirtest.Run(q, command, p); got.State != weir.DeadLettered || got.Error != want {
			t.Errorf("%s with error %q, want %q", got.State, got.Error, want)
		}
	}
}

func TestArgumentsArriveUnchanged(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a \"b\" $c\n")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	p := shell(dir, `{ printf '%s|' "$@"; cat; } > out`)
	p.Argv = append(p.Argv, "sh", "a b", `"'`, "$HOME;*", "", "new\nline", "\xff\xfe", "<é>")
	p.Stdin = "in\x00\xff"
	task := weirtest.Run(newQueue(t), command, p)
	got, _ := os.ReadFile(filepath.Join(dir, "out"))
	if want := "a b|\"'|$HOME;*||new\nline|\xff\xfe|<é>|in\x00\xff"; string(got) != want {
		t.Errorf("got %q, want %q (%s)", got, want, task.Error)
	}
}

func TestEnvironment(t *testing.T) {
	for _, name := range []string{"WEIR_TOKEN", "WEIR_READ_TOKENS", "WEIR_PARENTS", "WEIR_TASK_ID", "INHERITED", "OVERRIDDEN"} {
		t.Setenv(name, "outer")
	}
	deadline := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	p := shell("", `env | grep -E '^(WEIR_|INHERITED|OVERRIDDEN)'`)
	p.Env = map[string]string{"OVERRIDDEN": "own"}
	task := weirtest.Run(newQueue(t), command, p, weir.ID("a"), weir.Deadline(deadline), weir.Timeout(time.Minute))
	env := map[string]string{}
	for line := range strings.FieldsSeq(resultOf(t, task).Stdout) {
		name, value, _ := strings.Cut(line, "=")
		env[name] = value
	}
	for name, want := range map[string]string{
		"WEIR_TASK_ID": "a", "WEIR_TASK_TYPE": "exec", "WEIR_ATTEMPT": "1", "WEIR_DEADLINE": deadline.Format(time.RFC3339),
		"INHERITED": "outer", "OVERRIDDEN": "own", "WEIR_TOKEN": "", "WEIR_READ_TOKENS": "", "WEIR_PARENTS": "",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
	if left, _ := strconv.Atoi(env["WEIR_TIMEOUT_MS"]); left <= 0 || left > 60_000 || env["WEIR_IDEMPOTENCY_KEY"] == "" {
		t.Errorf("time left or key is wrong: %v", env)
	}
}

func TestEnvValuesStayOutOfErrors(t *testing.T) {
	t.Parallel()
	p := shell("", `echo "bad key $KEY" >&2; exit 1`)
	p.Env = map[string]string{"KEY": "first-line\nsecond-line"}
	task := weirtest.Run(newQueue(t), command, p)
	if task.Error != "exit status 1: bad key ***" || strings.Contains(string(task.Result), "-line") {
		t.Errorf("error %q, result %s", task.Error, task.Result)
	}
}

func TestKeepsTheEndsOfAnyOutput(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1 << 20, 400} {
		q := weirtest.New(t, weir.WithMaxPayload(limit))
		q.Handle(exectask.Type, exectask.Handler())
		task := weirtest.Run(q, command, shell("", `head -c 10000000 /dev/zero; printf '\377end'; head -c 99999 /dev/zero >&2`))
		got := resultOf(t, task)
		if task.State != weir.Succeeded || !got.Truncated || !strings.HasSuffix(got.Stdout, "\x00\uFFFDend") || len(got.Stderr) > 16<<10 {
			t.Errorf("limit %d: %s (%s), kept %d and %d bytes", limit, task.State, task.Error, len(got.Stdout), len(got.Stderr))
		}
	}
}

func TestTemporaryFailureIsUnavailable(t *testing.T) {
	t.Parallel()
	for status, want := range map[string]task.Ruling{"75": task.Unavailable, "74": 0} {
		q, handler := weirtest.New(t), exectask.Handler()
		var got error
		q.Handle(exectask.Type, func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
			_, got = handler(ctx, job)
			return nil, got
		})
		weirtest.Run(q, command, shell("", "exit "+status))
		if ruling, _ := task.RulingOf(got); got == nil || ruling != want {
			t.Errorf("exit %s gave %v with ruling %d", status, got, ruling)
		}
	}
}

func TestCommandReadsThePayload(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	q.Handle("read", exectask.Command(exectask.Shell(`read -r line && echo "$line $A $PWD"`), exectask.Dir("/"), exectask.Env(map[string]string{"A": "b"})))
	q.Handle("ignore", exectask.Command([]string{"true"}))
	if got := resultOf(t, weirtest.Run(q, weir.Define[int64]("read"), 9007199254740993)).Stdout; got != "9007199254740993 b /\n" {
		t.Errorf("got %q", got)
	}
	if got := weirtest.Run(q, weir.Define[string]("ignore"), strings.Repeat("x", 500_000)); got.State != weir.Succeeded {
		t.Errorf("a command that leaves its input unread is %s: %s", got.State, got.Error)
	}
}

func TestParentsFile(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	enqueue(t, q.Queue, shell("", "printf hi"), weir.ID("a"))
	enqueue(t, q.Queue, shell("", "exit 1"), weir.ID("b"))
	script := `cat "$WEIR_PARENTS"; ls -l "$WEIR_PARENTS" | cut -c1-10; printf %s "$WEIR_PARENTS" >&2`
	got := resultOf(t, weirtest.Run(q, command, shell("", script), weir.After("a", "b"), weir.RunAlways()))
	want := `{"id":"a","state":"succeeded","result":{"exitCode":0,"stdout":"hi"}}
{"id":"b","state":"dead-lettered","result":null,"error":"exit status 1"}
-rw-------
`
	if got.Stdout != want || exists("", got.Stderr) {
		t.Errorf("got %s; still there: %t", got.Stdout, exists("", got.Stderr))
	}
}

func BenchmarkSpawn(b *testing.B) {
	q := weirtest.New(b, weir.WithWorkers(4))
	q.Handle(exectask.Type, exectask.Handler())
	if _, err := command.EnqueueMany(b.Context(), q.Queue, slices.Repeat([]exectask.Payload{{Argv: []exectask.Arg{"true"}}}, b.N)); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	b.ResetTimer()
	if got := q.DrainAll().Counts[weir.Succeeded]; got != int64(b.N) {
		b.Fatalf("%d of %d succeeded", got, b.N)
	}
}

func TestALowLimitOnPayloadsDoesNotCutOutput(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t, weir.WithMaxPayload(400))
	q.Handle(exectask.Type, exectask.Handler())
	got := resultOf(t, weirtest.Run(q, command, shell("", `printf %01000d 0`)))
	if got.Truncated || len(got.Stdout) != 1000 {
		t.Errorf("kept %d bytes of 1,000", len(got.Stdout))
	}
}
