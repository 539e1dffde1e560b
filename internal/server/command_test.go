//go:build unix

package server_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

// A process is a program that a test started, and what it has printed.
type process struct {
	*exec.Cmd
	t      *testing.T
	output testenv.Output
}

func start(t *testing.T, dir string, env []string, program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), program, args...), t: t}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = dir, append(os.Environ(), env...), &p.output, &p.output, time.Second
	check(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait()
		if t.Failed() {
			t.Logf("%s printed:\n%s", program, p.output.String())
		}
	})
	return p
}

// says waits for the process to print something, and returns the pattern's last group.
func (p *process) says(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, "it printed "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.output.String())
		return match != nil
	})
	return match[len(match)-1]
}

// serve runs this test binary as weir serve, with the token "full" unless env says otherwise.
func serve(t *testing.T, dir string, env []string, args ...string) *process {
	self, err := os.Executable()
	check(t, err)
	env = append([]string{asCommand + "=1", "WEIR_TOKEN=full", "WEIR_DB="}, env...)
	return start(t, dir, env, self, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
}

func (p *process) address() string { return p.says(`http://127.0.0.1:\d+`) }

// client waits for the server to start.
func (p *process) client() *client {
	c := newClient(p.t, p.address())
	c.await(200, "GET /startupz")
	return c
}

func tool(t *testing.T, name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		testenv.Missing(t, name, "install it")
	}
	return path
}

// pythonWorker runs a program that uses the Python client.
func pythonWorker(t *testing.T, url, program string) *process {
	env := []string{"WEIR_URL=" + url, "WEIR_TOKEN=full", "WEIR_TOKEN_FILE=", "PYTHONPATH=../../clients/python"}
	return start(t, "", env, tool(t, "python3"), "-B", "-c", program)
}

const slowGreeter = `
import time, weirqueue

worker = weirqueue.Worker(concurrency=1, lease_ms=2000)

@worker.handle("greet")
def greet(job):
    job.log(f"greeting {job.payload['name']}")
    time.sleep(job.payload.get("seconds", 0))
    return {"greeting": f"Hello, {job.payload['name']}!"}

worker.run()
`

func (c *client) task(id string) (task weir.Task) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.expect(200, "GET /v1/tasks/"+id, "full", "")), &task))
	return task
}

func (c *client) reaches(id string, state weir.State) (history string) {
	c.t.Helper()
	eventually(c.t, id+" was "+state.String(), func() bool { return c.task(id).State == state })
	for _, entry := range c.task(id).History {
		history += " " + string(entry.Outcome)
	}
	return strings.TrimSpace(history)
}

func TestPythonWorkerThatIsKilledMidTaskLosesNothing(t *testing.T) {
	t.Parallel()
	for name, db := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "weir.db" }, "postgres": pgtest.URL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := serve(t, t.TempDir(), nil, "--db", db(t)).client()
			// The first outlasts its lease, so only heartbeats let it succeed.
			c.expect(200, "POST /v1/tasks", "full", `[{"id":"long","type":"greet","payload":{"name":"Ada","seconds":3}},
				{"id":"big","type":"greet","payload":{"name":9007199254740993}}, {"id":"bad","type":"greet","payload":{},"maxRetries":0}]`)
			doomed := pythonWorker(t, c.url, slowGreeter)
			eventually(t, "its handler started", func() bool { return c.expect(200, "GET /v1/tasks/long/logs", "full", "") != "" })
			check(t, doomed.Process.Kill())
			pythonWorker(t, c.url, slowGreeter)
			if history := c.reaches("long", weir.Succeeded); history != "crashed succeeded" {
				t.Errorf("the history is %q", history)
			}
			c.reaches("big", weir.Succeeded)
			c.reaches("bad", weir.DeadLettered)
			if log := c.expect(200, "GET /v1/tasks/big/logs", "full", ""); log != "greeting 9007199254740993\n" {
				t.Errorf("the log is %q", log)
			}
			if result, why := c.task("big").Result, c.task("bad").Error; string(result) != `{"greeting":"Hello, 9007199254740993!"}` || why != "KeyError: 'name'" {
				t.Errorf("got the result %s and the error %q", result, why)
			}
		})
	}
}

func TestManualsRequestsGetItsAnswers(t *testing.T) {
	t.Parallel()
	tool(t, "curl")
	for _, page := range []string{"README.md", "docs/server.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			followRequests(t, page)
		})
	}
}

func followRequests(t *testing.T, page string) {
	manual, err := os.ReadFile("../../" + page)
	check(t, err)
	c := serve(t, t.TempDir(), nil).client()
	clients, err := os.ReadFile("../../docs/clients.md")
	check(t, err)
	pythonWorker(t, c.url, regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(string(clients))[1])
	examples := regexp.MustCompile(`(?m)^\$ (curl (?:.*\\\n)*.*)\n(.*)`).FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, example := range examples {
		p := start(t, "", []string{"WEIR_TOKEN=full"}, "sh", "-c", strings.ReplaceAll(example[1], "http://127.0.0.1:7411", c.url))
		check(t, p.Wait())
		if want := "^" + strings.ReplaceAll(regexp.QuoteMeta(example[2]), "…", ".*") + "\n$"; !regexp.MustCompile(want).MatchString(p.output.String()) {
			t.Errorf("%s\nprinted %s\nand not %s", example[1], p.output.String(), example[2])
		}
	}
}

func TestServeIsSafeByDefaultAndAlerts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "weir.toml"), []byte("[alerts.log]\ncommand = 'echo \"alert[$WEIR_READ_TOKEN] $WEIR_ALERT\" >&2'\n"), 0o600))
	p := serve(t, dir, []string{"WEIR_TOKEN=", "WEIR_READ_TOKEN=read"})
	c, token := p.client(), p.says(`/login\?token=(\w{26})`)
	c.expect(401, "GET /v1/tasks", "", "")
	c.expect(403, "POST /v1/tasks", token, `{"type":"exec","payload":{"argv":["true"]}}`)
	c.expect(201, "POST /v1/tasks", token, `{"id":"inward","type":"http","payload":{"url":"`+c.url+`/livez"}}`)
	if got := c.expect(200, "GET /v1/tasks/inward?waitMs=60000", "read", ""); !strings.Contains(got, `"state":"dead-lettered"`) {
		t.Errorf("a task for a loopback address came to %s", got)
	}
	p.says(`alert\[\] Weir: new dead letters: 1`)
	check(t, p.Process.Signal(syscall.SIGTERM))
	check(t, p.Wait())
}

func TestServeAllowsWhatItsOperatorSays(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "weir.toml"), []byte("[server]\nallowPrivate = ['127.0.0.0/8']\n"), 0o600))
	for _, p := range []*process{serve(t, t.TempDir(), nil, "--allow-exec", "--allow-private", "127.0.0.1"), serve(t, dir, nil, "--allow-exec")} {
		c := p.client()
		c.expect(200, "POST /v1/tasks", "full", `[{"id":"inward","type":"http","payload":{"url":"`+c.url+`/livez"}},
		{"id":"command","type":"exec","payload":{"argv":["sh","-c","test -z \"$WEIR_TOKEN\""]}}]`)
		c.reaches("inward", weir.Succeeded)
		c.reaches("command", weir.Succeeded)
	}
}

func TestServeWaitsForPostgreSQLButNotForAMistake(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Dedicated(t)
	cluster.Stop()
	c := newClient(t, serve(t, t.TempDir(), nil, "--db", cluster.URL()).address())
	c.expect(http.StatusOK, "GET /livez", "", "")
	c.expect(http.StatusServiceUnavailable, "GET /startupz", "", "")
	check(t, cluster.Start())
	c.await(200, "GET /readyz")
	c.expect(201, "POST /v1/tasks", "full", `{"type":"job"}`)

	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	for _, mistake := range []struct {
		status int
		args   []string
	}{
		{4, []string{"--db", regexp.MustCompile(`(:\d+/)\w+`).ReplaceAllString(cluster.URL(), "${1}mistyped")}},
		{2, []string{"--listen", taken.Addr().String()}},
		{2, []string{"--tls-cert", "cert.pem"}},
		{2, []string{"--allow-private", "intranet"}},
	} {
		p := serve(t, t.TempDir(), nil, mistake.args...)
		_ = p.Wait()
		if p.ProcessState.ExitCode() != mistake.status {
			t.Errorf("%s: %v, want status %d", mistake.args, p.ProcessState, mistake.status)
		}
	}
}
