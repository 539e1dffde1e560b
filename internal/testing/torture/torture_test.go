//go:build linux

package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	playPart()
	os.Exit(m.Run())
}

func TestAShortTortureLosesNothing(t *testing.T) {
	for _, store := range []string{"sqlite", "postgres", replicated} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			r, err := torture(t.Context(), plan{store: store, kills: 15, tasks: 1000, diskMB: 256, seed: 1})
			switch {
			case errors.Is(err, errCannotMount):
				testenv.Missing(t, "the right to mount a small disk", "run the test as root")
			case errors.Is(err, pgtest.ErrNotInstalled):
				testenv.Missing(t, "PostgreSQL", "install it (apt-get install postgresql)")
			case err != nil:
				t.Error(err)
			}
			t.Log(r)
		})
	}
}

func TestTheAuditNoticesWhatTheStoreDoesNotExplain(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"ack lost": "are missing", "run a 0 1": "history does not explain", "run a 99 1": "history does not explain",
	} {
		s, err := newStage(plan{store: "sqlite"})
		t.Cleanup(func() { testenv.Check(t, s.close()) })
		testenv.Check(t, err)
		store, err := open(t.Context(), s.db)
		testenv.Check(t, err)
		_, err = chore.Enqueue(t.Context(), weir.New(store), 0, weir.ID("a"))
		testenv.Check(t, errors.Join(err, store.Close(), s.audit(t.Context(), &report{}), note(s.log, line)))
		if err := s.audit(t.Context(), &report{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %q the audit says %v, want %s", line, err, want)
		}
	}
}

// kill -9 leaves the operating system's cache alone, so it cannot show that a
// commit would survive a power cut. The order of the system calls does.
func TestTheLogIsSyncedBeforeATaskIsAcknowledged(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("strace"); err != nil {
		testenv.Missing(t, "strace", "install it (apt-get install strace)")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("strace", "-f", "-y", "-qq", "-z", "-e", "signal=none", "-e", "trace=write,pwrite64,fsync,fdatasync", self)
	// A resender makes one commit at a time. A producer's signal could be written while it logs an earlier commit's tasks.
	cmd.Env = append(os.Environ(), partVariable+"="+resender, dbVariable+"="+filepath.Join(t.TempDir(), "weir.db"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	trace, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}()

	wrote, synced, acked := regexp.MustCompile(`write\d*\(\d+<[^>]*-wal>`), regexp.MustCompile(`sync\(\d+<[^>]*-wal>`), regexp.MustCompile(`write\(1<.*ack `)
	unsynced, pending, commits := false, false, 0
	for lines := bufio.NewScanner(trace); commits < 20 && lines.Scan(); {
		switch line := lines.Text(); {
		case wrote.MatchString(line):
			unsynced, pending = true, true
		case synced.MatchString(line):
			unsynced = false
		case acked.MatchString(line) && unsynced:
			t.Fatalf("acknowledged before the sync: %s", line)
		case acked.MatchString(line) && pending:
			pending = false
			commits++
		}
	}
	if commits < 20 {
		t.Fatalf("traced only %d acknowledged commits", commits)
	}
}
