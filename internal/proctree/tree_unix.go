//go:build unix

package proctree

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// patience is how long a tree has between TERM and KILL, and again to be gone.
	patience = 300 * time.Millisecond
	poll     = 10 * time.Millisecond
)

var (
	// markPrefix starts a variable that each tree inherits, with its number and a full stop.
	// It finds the processes that leave the group, as timeout(1) and daemons do.
	markPrefix = "WEIR_TREE=" + rand.Text() + "."
	trees      atomic.Uint64
)

// A tree is a process group, and whatever else carries its mark.
type tree struct {
	number string
	group  int
}

func start(cmd *exec.Cmd) (*tree, error) {
	t := &tree{number: strconv.FormatUint(trees.Add(1), 10)}
	cmd.Env = append(cmd.Env, markPrefix+t.number+".")
	// With no terminal, Ctrl-C cannot reach it, and a password prompt fails instead of hanging.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The mark is known first, so that there is no moment at which the tree runs unguarded.
	if err := guardian.watch(t.markName()); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		guardian.forget(t.markName())
		return nil, err
	}
	t.group = cmd.Process.Pid
	_ = guardian.watch(t.groupName()) // it runs already; the next command reports the error
	return t, nil
}

func (t *tree) markName() string  { return "mark_" + t.number }
func (t *tree) groupName() string { return "group_" + strconv.Itoa(t.group) }

func (t *tree) release() { guardian.forget(t.markName(), t.groupName()) }

func (t *tree) end() {
	terminate(func(sig syscall.Signal) bool {
		alive := t.signalGroup(sig)
		for _, pid := range marked()[t.number] {
			if group, err := syscall.Getpgid(pid); err == nil && group != t.group {
				alive = syscall.Kill(pid, sig) == nil || alive
			}
		}
		return alive
	})
}

// endLeftovers spares daemons, such as a shared ssh connection, that other commands may be using.
func (t *tree) endLeftovers() { terminate(t.signalGroup) }

func (t *tree) signalGroup(sig syscall.Signal) bool { return syscall.Kill(-t.group, sig) == nil }

// terminate sends TERM, then KILL. Its signal function reports whether anything was there to receive one.
func terminate(signal func(syscall.Signal) bool) {
	repeat := func(sig syscall.Signal, limit time.Duration) (alive bool) {
		for end := time.Now().Add(limit); signal(sig); time.Sleep(poll) {
			if time.Now().After(end) {
				return true
			}
		}
		return false
	}
	if signal(syscall.SIGTERM) && repeat(0, patience) {
		repeat(syscall.SIGKILL, patience/3) // bounded, as zombies that nothing reaps never go
	}
}

var scans singleflight.Group

// marked lists the marked processes by tree. Without /proc it finds none. Trees
// that end together share a scan.
func marked() map[string][]int {
	found, _, _ := scans.Do("", func() (any, error) {
		pids := map[string][]int{}
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			environ, _ := os.ReadFile("/proc/" + entry.Name() + "/environ") // it may be gone, or another user's
			if _, rest, ok := bytes.Cut(environ, []byte(markPrefix)); ok {
				number, _, _ := bytes.Cut(rest, []byte("."))
				pids[string(number)] = append(pids[string(number)], pid)
			}
		}
		return pids, nil
	})
	return found.(map[string][]int)
}

func stopReading(pipe *os.File) { _ = pipe.SetReadDeadline(time.Now()) }

// unread is what is still in a pipe, without waiting for more.
func unread(pipe *os.File) []byte {
	const largestPipe = 1 << 20
	buf, n := make([]byte, largestPipe), 0
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) })
	}
	return buf[:max(n, 0)]
}
