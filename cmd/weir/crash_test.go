//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirqueue/weir"
)

func TestKilledWorkersAndProducersLoseNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		const rounds, each = 4, 15
		s, dice := newSite(t, b), rand.New(rand.NewPCG(1, 2))
		tasks := func(prefix string) (specs []weir.Spec) {
			for i := range each {
				specs = append(specs, shellTask(fmt.Sprint(prefix, "-", i), rounds+1, `echo $WEIR_TASK_ID >> runs; sleep 0.1`))
			}
			return specs
		}
		var acknowledged []string
		for round := range rounds {
			sure, doubtful := fmt.Sprint("sure", round), fmt.Sprint("doubtful", round)
			s.enqueue(tasks(sure)...)
			ran, worker := len(s.words("runs")), s.worker()
			s.awaitWords("runs", ran+1)
			producer := s.startEnqueue(tasks(doubtful)...)
			time.Sleep(time.Duration(dice.IntN(80)) * time.Millisecond) // the moment of the kill
			producer.kill()
			worker.kill()
			acknowledged = append(acknowledged, sure)
			if producer.status() == 0 {
				acknowledged = append(acknowledged, doubtful)
			}
		}
		s.worker().exits(0)

		runs, stored, repeats := map[string]int{}, map[string]int{}, 0
		for _, id := range s.words("runs") {
			runs[id]++
		}
		for _, task := range decodeAll[weir.Task](s, "list") {
			prefix, _, _ := strings.Cut(task.ID, "-")
			stored[prefix]++
			if n := runs[task.ID]; task.State != weir.Succeeded || n < 1 || n > task.Attempts {
				t.Errorf("%s is %s after %d runs and %d attempts", task.ID, task.State, n, task.Attempts)
			}
			if task.Attempts > 1 {
				repeats++
				s.wantHistory(task.ID, weir.Succeeded, strings.Repeat("crashed ", task.Attempts-1)+"succeeded")
			}
		}
		for prefix, n := range stored {
			acknowledged = slices.DeleteFunc(acknowledged, func(p string) bool { return p == prefix })
			if n != each {
				t.Errorf("%d of the %d tasks of %s are stored, want all or none", n, each, prefix)
			}
		}
		if len(acknowledged) > 0 || repeats == 0 {
			t.Errorf("lost %v, and the kills cut off %d tasks", acknowledged, repeats)
		}
	})
}

func TestATaskThatKillsItsWorkerDiesAlone(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		retries := map[backend]int{sqlite: 3, postgres: 0}[b] // on PostgreSQL each death takes a lease to see
		s.enqueue(shellTask("poison", retries, until("left")+until("right")+"kill -9 $PPID"),
			shellTask("left", 2, "touch left; sleep 0.5"), shellTask("right", 2, "touch right; sleep 0.5"))
		for range retries + 1 {
			s.worker().exits(-1)
		}
		s.worker().exits(1)
		poison := s.wantHistory("poison", weir.DeadLettered, strings.TrimSpace(strings.Repeat("crashed ", retries+1)))
		if !strings.Contains(poison.Error, "its worker crashed") {
			t.Errorf("its error is %q", poison.Error)
		}
		s.start("wait", "left", "right", "--timeout", "0s").exits(0)
	})
}

// holder is a script that runs until its worker's gate opens, and names that worker.
var holder = `echo $WHO >> $WEIR_TASK_ID.starts; ` + until(`$WEIR_TASK_ID.$WHO`) + `echo $WHO`

func (s *site) workerNamed(who string, flags ...string) *process {
	s.env = []string{"WHO=" + who}
	return s.worker(append(flags, "--watch")...)
}

func (s *site) wantResultFrom(who, id, outcomes string) {
	s.t.Helper()
	if got := s.wantHistory(id, weir.Succeeded, outcomes).Result; !strings.Contains(string(got), `"stdout":"`+who+`\n"`) {
		s.t.Errorf("the result of %s is %s, want that of worker %s", id, got, who)
	}
}

func TestAFrozenWorkerKeepsItsTaskUntilItDiesOnSQLite(t *testing.T) {
	t.Parallel()
	s := newSite(t, sqlite)
	s.enqueue(shellTask("long", 1, holder))
	a := s.workerNamed("a")
	s.awaitWords("long.starts", 1)
	s.workerNamed("b")
	// A freeze within a commit would keep the write lock, and so stop everything.
	s.await("a is frozen outside a commit", func() bool {
		a.signal(syscall.SIGSTOP)
		write := s.start("add", "--", "true")
		select {
		case <-write.ended:
			return true
		case <-time.After(15 * time.Second):
			a.signal(syscall.SIGCONT)
			<-write.ended
			return false
		}
	})
	s.start("recover").exits(0)
	if task := s.wantHistory("long", weir.Running, ""); !strings.Contains(task.Worker, strconv.Itoa(a.Process.Pid)) {
		t.Errorf("inspect names worker %q, want process %d", task.Worker, a.Process.Pid)
	}
	a.kill()
	s.touch("long.b")
	s.awaitState("long", weir.Succeeded)
	s.wantResultFrom("b", "long", "crashed succeeded")
}

func TestAThawedWorkerIsRefusedOnPostgreSQL(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgres)
	s.enqueue(shellTask("long", 1, holder))
	s.workerNamed("live", "--count", "1")
	s.awaitWords("long.starts", 1)

	tree := s.lifeline()
	s.enqueue(shellTask("retried", 1, `[ $WHO = a ] && exec 3> lifeline; `+holder), shellTask("replayed", 0, holder))
	a := s.workerNamed("a")
	s.awaitWords("retried.starts", 1)
	s.awaitWords("replayed.starts", 1)
	a.signal(syscall.SIGSTOP)
	s.touch("retried.b")
	s.touch("replayed.a") // a has a success to report when it thaws
	s.workerNamed("b")
	s.awaitState("retried", weir.Succeeded)
	s.awaitState("replayed", weir.DeadLettered)
	s.start("replay-failures").exits(0)
	s.awaitWords("replayed.starts", 2)

	a.signal(syscall.SIGCONT)
	s.await("a has ended its command", tree.cut)
	a.signal(syscall.SIGTERM)
	a.exits(143)
	s.wantHistory("replayed", weir.Running, "crashed replayed")
	s.touch("replayed.b")
	s.touch("long.live")
	s.start("wait").exits(0)
	s.wantResultFrom("b", "retried", "crashed succeeded")
	s.wantResultFrom("b", "replayed", "crashed replayed succeeded")
	s.wantResultFrom("live", "long", "succeeded") // though it outlasted the lease that a lost
}

func TestCrashPolicies(t *testing.T) {
	t.Parallel()
	s := newSite(t, sqlite)
	s.enqueue(shellTask("victim", 5, "kill -9 $PPID"))
	s.worker().exits(-1)
	if out := s.worker("--crash-policy", "manual").exits(3); !strings.Contains(out, "has died") {
		t.Errorf("it said:\n%s", out)
	}
	s.wantHistory("victim", weir.Running, "")
	if out := s.start("recover").exits(0); out != "1 task recovered.\n" {
		t.Errorf("recover printed %q", out)
	}
	s.wantHistory("victim", weir.Queued, "crashed")
	s.worker().exits(-1)
	s.worker("--crash-policy", "dead-letter").exits(1)
	s.wantHistory("victim", weir.DeadLettered, "crashed crashed")
}

func TestManyProcessesSetUpOneNewStore(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		var all []*process
		for range 12 {
			all = append(all, s.start("add", "--", "true"))
		}
		for _, p := range all {
			p.exits(0)
			if p.stderr.String() != "" {
				t.Errorf("add complained: %s", &p.stderr)
			}
		}
		if n := len(decodeAll[weir.Task](s, "list")); n != len(all) {
			t.Errorf("%d tasks are stored, want %d", n, len(all))
		}
	})
}

func TestTheCrashPolicyFlagOverrulesManualRecoveryInTheSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t, sqlite)
	if err := os.WriteFile(filepath.Join(s.dir, "weir.toml"), []byte(`crashPolicy = "manual"`), 0o600); err != nil {
		t.Fatal(err)
	}
	s.enqueue(shellTask("once", 1, `[ $WEIR_ATTEMPT = 2 ] || kill -9 $PPID`))
	s.worker().exits(-1)
	s.worker().exits(3)
	s.worker("--crash-policy", "requeue").exits(0)
	s.wantHistory("once", weir.Succeeded, "crashed succeeded")
}
