//go:build unix

package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// listening starts a weir command, and returns a client of the address that it prints.
func listening(t *testing.T, dir string, env []string, args ...string) (*process, *client) {
	p := start(t, dir, append(env, asCommand+"=1"), os.Args[0], append(args, "--listen", "127.0.0.1:0")...)
	return p, newClient(t, p.says(`at (http://[\d.:]*\d)`))
}

func TestTokensRotateWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "tokens")
	check(t, os.WriteFile(file, []byte("\uFEFFfirst\r\n# revoked, leaked\rsecond\t# ends in May\r\n"), 0o600))
	p, c := listening(t, dir, []string{"WEIR_TOKEN_FILE=" + file, "WEIR_READ_TOKEN=one, two,"}, "serve")
	for token, status := range map[string]int{"first": 200, "second": 200, "one": 200, "two": 200, "leaked": 401, "# revoked": 401, " ": 401, "full": 401} {
		c.expect(status, "GET /v1/tasks", token, "")
	}
	check(t, os.WriteFile(file, []byte("second\nfull"), 0o600))
	c.await(200, "GET /v1/tasks")
	c.expect(401, "GET /v1/tasks", "first", "")

	check(t, os.Remove(file))
	p.says("its old tokens stay in force")
	c.expect(200, "GET /v1/tasks", "second", "")
	if strings.Contains(p.output.String(), "login?token=") {
		t.Error("a token was generated, although the file has some")
	}
}

func TestATokenFileInUTF16(t *testing.T) {
	t.Parallel()
	const text = "a\x00b\x00\r\x00\n\x00" // as Windows PowerShell writes it
	dir := t.TempDir()
	file := filepath.Join(dir, "tokens")
	check(t, os.WriteFile(file, []byte("\xff\xfe"+text), 0o600))
	p, c := listening(t, dir, []string{"WEIR_TOKEN_FILE=" + file}, "serve")
	c.expect(200, "GET /v1/tasks", "ab", "")

	check(t, os.WriteFile(file, []byte(text), 0o600))
	p.says("has a (NUL) byte")
}

func TestANameWithoutASecretIsNoToken(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start(t, dir, []string{asCommand + "=1", "WEIR_ENQUEUE_TOKEN=shop:old,shop:"}, os.Args[0], "serve", "--listen", "127.0.0.1:0").
		says("WEIR_ENQUEUE_TOKEN: token 2 has (no secret)")

	file := filepath.Join(dir, "tokens")
	check(t, os.WriteFile(file, []byte("shop:old"), 0o600))
	p, c := listening(t, dir, []string{"WEIR_ENQUEUE_TOKEN_FILE=" + file}, "serve")
	check(t, os.WriteFile(file, []byte("shop:\nshop:new"), 0o600))
	p.says("a token is (ignored)")
	for token, status := range map[string]int{"shop:": 401, "shop:old": 401, "shop:new": 201} {
		c.expect(status, "POST /v1/tasks", token, `{"type":"job"}`)
	}
}

func TestAProducerReadsOnlyItsOwnTasks(t *testing.T) {
	t.Parallel()
	_, c := listening(t, t.TempDir(), []string{"WEIR_TOKEN=full", "WEIR_WORK_TOKEN=shop:work", "WEIR_ENQUEUE_TOKEN=shop:old,shop:new,alone,other"}, "serve")
	c.expect(201, "POST /v1/tasks", "shop:old", `{"id":"order","type":"job"}`)
	c.expect(200, "POST /v1/tasks", "alone", `[{"id":"mine","type":"job"}]`)
	c.expect(201, "POST /v1/tasks", "full", `{"id":"admin","type":"job"}`)
	c.expect(200, "POST /v1/tasks", "other", `{"id":"order","type":"job"}`) // a duplicate changes no owner
	c.expect(200, "POST /v1/cancel?all=true", "full", "")
	for _, row := range []struct {
		request, token string
		status         int
	}{
		{"GET /v1/tasks/order?waitMs=60000", "shop:new", 200}, {"GET /v1/tasks/mine", "alone", 200}, {"GET /v1/tasks/order", "full", 200},
		{"GET /v1/tasks/order?waitMs=60000", "other", 404}, {"GET /v1/tasks/mine", "other", 404}, {"GET /v1/tasks/admin", "shop:new", 404},
		{"GET /v1/tasks/none", "alone", 404}, {"GET /v1/tasks/order", "shop:work", 403}, {"GET /v1/tasks/order", "shop:guess", 401},
		{"GET /v1/tasks", "shop:new", 403}, {"GET /v1/tasks/order/logs", "shop:new", 403}, {"POST /v1/tasks/order/replay", "shop:new", 403},
	} {
		c.expect(row.status, row.request, row.token, "")
	}
}

func TestAWorkerServesHealthChecksAndMetrics(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, c := listening(t, dir, nil, "run-workers", "--watch")
	c.await(200, "GET /readyz")
	if text := c.expect(200, "GET /metrics", "", ""); !strings.Contains(text, "\nweir_store_up 1\n") {
		t.Errorf("the metrics are:\n%s", text)
	}
	c.expect(404, "GET /v1/tasks", "", "")

	_, guarded := listening(t, dir, []string{"WEIR_READ_TOKEN=read"}, "run-workers", "--watch")
	guarded.expect(200, "GET /livez", "", "")
	guarded.expect(401, "GET /metrics", "", "")
	guarded.expect(200, "GET /metrics", "read", "")

	check(t, p.Process.Signal(syscall.SIGTERM))
	_ = p.Wait()                                               // its status is that of the signal
	if _, _, err := c.send("GET /livez", "", ""); err == nil { //nolint:bodyclose // send has
		t.Error("a worker that has stopped still answers")
	}
}
