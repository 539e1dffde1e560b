//go:build unix

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weirqueue/weir"
)

// mapScript is the arguments of a map that runs a script with each line as $0.
func mapScript(script string, flags ...string) []string {
	return slices.Concat([]string{"map", "--allow-exec"}, flags, []string{"--", "sh", "-c", script})
}

// inShell runs shell code in which "$@" is weir with these arguments.
func (s *site) inShell(stdin, code string, args []string) *process {
	return s.startProgram(stdin, "sh", append([]string{"-c", code, "sh", "weir"}, args...)...)
}

func (s *site) wantWords(name, want string) {
	s.t.Helper()
	if got := strings.Join(s.words(name), " "); got != want {
		s.t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func (s *site) succeeded() int {
	return len(decodeAll[weir.Task](s, "list", "--state", "succeeded"))
}

func TestAResumedMapPrintsEverythingWithoutRunningItAgain(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		// Each output is longer than a result holds, and is not text.
		args := mapScript(`echo $0 >> ran; printf '%040000d\377\0%s' 0 $0; [ $0 != b ] || { kill -INT $PPID; sleep 1; }`, "-j1", "-k")
		s.startWith("a\nb\nc\n", args...).exits(130)
		s.worker().exits(0)
		long := strings.Repeat("0", 40000) + "\xff\x00"
		if out := s.startWith("a\nb\nc\n", args...).exits(0); out != long+"a"+long+"b"+long+"c" {
			t.Errorf("it printed %q", strings.ReplaceAll(out, long, "…"))
		}
		s.wantWords("ran", "a b c")
	})
}

func TestAnAppendedFileIsWholeAndInOrderAfterAKill(t *testing.T) {
	t.Parallel()
	s := newSite(t, sqlite)
	s.start("migrate").exits(0)
	args := mapScript(`[ $0 != a ] || { `+until("gate")+`}; echo $0 >> ran; echo $0`, "-j2", "-k")
	first := s.inShell("a\nb\nc\n", `exec "$@" >> out`, args)
	s.await("the later lines have succeeded", func() bool { return s.succeeded() == 2 })
	first.kill()
	s.touch("gate")
	s.inShell("a\nb\nc\n", `exec "$@" >> out`, args).exits(0)
	s.wantWords("out", "a b c")
	if ran := s.words("ran"); slices.Contains(ran[2:], "b") || slices.Contains(ran[2:], "c") {
		t.Errorf("a finished line ran again: %v", ran)
	}
}

func TestAnImportedMapAppendsOnlyTheOutputThatItStillOwes(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		s.start("add", "--", "true").exits(0) // so that the import changes the seqs
		args := mapScript(`[ $0 != b ] || { `+until("gate")+`}; echo $0`, "-j2", "-k")
		s.start("migrate", "--db", "old.db").exits(0)
		old := slices.Insert(slices.Clone(args), 1, "--db", "old.db")
		first := s.inShell("a\nb\nc\n", `exec "$@" >> out`, old)
		s.await("c has succeeded, and is held back behind b", func() bool {
			return len(s.words("out")) == 1 && len(decodeAll[weir.Task](s, "list", "--db", "old.db", "--state", "succeeded")) == 2
		})
		first.kill()
		s.touch("gate")
		s.startWith(s.start("export", "--db", "old.db").exits(0), "import", "-").exits(0)
		s.inShell("a\nb\nc\n", `exec "$@" >> out`, args).exits(0)
		s.wantWords("out", "a b c")
	})
}

func TestAResumeFindsWhatWasWrittenAndNotRecorded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets stdout be read back")
	}
	t.Parallel()
	// The outputs of b and c are held back and so not recorded. The test writes what a killed run might have.
	for left, want := range map[string]string{"b1\nb2\nc": "b1 b2 c1 c2", "b1\nb2\n": "b1 b2 c1 c2", "b1\nother\n": "b1 other b1 b2 c1 c2"} {
		s := newSite(t, sqlite)
		s.start("migrate").exits(0)
		args := mapScript(`[ $0 != a ] || { `+until("gate")+`exit; }; echo ${0}1; echo ${0}2`, "-j2", "-k")
		first := s.inShell("a\nb\nc\n", `exec "$@" > out`, args)
		s.await("the later lines have succeeded", func() bool { return s.succeeded() == 2 })
		first.kill()
		s.startProgram(left, "sh", "-c", "cat >> out").exits(0)
		s.touch("gate")
		s.inShell("b\nc\na\n", `exec "$@" >> out`, args).exits(0)
		s.wantWords("out", want)
	}
}

func TestAMapThatCannotWriteStopsAndOwesTheOutput(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	onEachBackend(t, func(t *testing.T, b backend) {
		for _, lines := range []int{1, 30} {
			s := newSite(t, b)
			input, args := strings.Repeat("x\n", lines), mapScript(`echo $0 >> ran; echo $0`, "-j1")
			s.inShell(input, `exec "$@" > /dev/full`, args).exits(3)
			if ran := len(s.words("ran")); ran > 5 {
				t.Errorf("it ran %d commands with a full disk", ran)
			}
			s.start("prune", "--older-than", "0").exits(0) // as one would, to make room
			s.inShell(input, `exec "$@" >> out`, args).exits(0)
			if out, ran := len(s.words("out")), len(s.words("ran")); out != lines || ran != lines {
				t.Errorf("%d lines gave %d outputs from %d runs", lines, out, ran)
			}
		}
	})
}

func TestPruneSparesOutputThatWaitsForASlowReader(t *testing.T) {
	t.Parallel()
	s := newSite(t, sqlite)
	s.start("migrate").exits(0)
	slow := s.inShell("a\nb\n", `"$@" | { `+until("gate")+`cat; }`, mapScript(`printf '%0300000d' 0`))
	s.await("both lines have succeeded", func() bool { return s.succeeded() == 2 })
	s.start("prune", "--older-than", "0").exits(0)
	s.touch("gate")
	if out := slow.exits(0); len(out) != 600000 {
		t.Errorf("the reader got %d bytes", len(out))
	}
}

func TestAMapThatIsKilledWhileItPrintsOwesTheOutput(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		s.start("migrate").exits(0)
		args := mapScript(`echo $0 >> ran; printf '%0300000d' 0`, "-j1")
		first := s.inShell("a\nb\n", `mkfifo unread; exec "$@" 1<> unread`, args)
		s.await("both lines have succeeded", func() bool { return s.succeeded() == 2 })
		first.kill()
		for _, ran := range []string{"a b", "a b a b"} {
			if out := s.startWith("a\nb\n", args...).exits(0); len(out) != 600000 {
				t.Errorf("it printed %d bytes", len(out))
			}
			s.wantWords("ran", ran)
		}
	})
}

func TestMapStopsGracefullyWhenItsReaderGoes(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		args := mapScript(`[ $0 = 1 ] || { `+until("gone")+`}; echo $0 >> ran; echo $0`, "--max-retries", "0", "-j1")
		lines := "1\n" + strings.Repeat("x\n", 20)
		if out := s.inShell(lines, `{ "$@" 2> said; echo $? > status; } | { head -n 1; exec <&-; touch gone; }`, args).exits(0); out != "1\n" {
			t.Errorf("head printed %q", out)
		}
		if status := s.words("status"); status[0] != "3" || len(s.words("ran")) > 6 {
			t.Errorf("it exited with %s after %d tasks, and said %s", status, len(s.words("ran")), s.words("said"))
		}
		if out := s.startWith(lines, args...).exits(0); out != lines || len(s.words("ran")) != 21 {
			t.Errorf("the two runs ran %d tasks, want 21, and the second printed %q", len(s.words("ran")), out)
		}
	})
}

func TestMapsAtOnceEachPrintTheirWholeOutput(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		args := mapScript(`echo $0 >> ran; `+until("gate")+`echo $0`, "-j1", "-k")
		inputs := []string{"a\nb\nc\n", "a\nb\nc\n", "x\ny\n"}
		var maps []*process
		for i, input := range inputs {
			maps = append(maps, s.startWith(input, args...))
			s.awaitWords("ran", i+1)
		}
		s.touch("gate")
		for i, input := range inputs {
			if out := maps[i].exits(0); out != input {
				t.Errorf("map %d printed %q, want %q", i, out, input)
			}
		}
		if ran := s.words("ran"); len(ran) != 5 {
			t.Errorf("they ran %v, want each line once", ran)
		}
	})
}

func TestEachTickOfAScheduleHasABatchOfItsOwn(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		const nightly = `printf 'a\nb\n' | weir map --allow-exec -j1 -- sh -c 'echo $0 >> ran; [ -e once ] || { touch once; kill -INT $PPID; sleep 1; }'`
		s.start("schedule", "add", "nightly", "--cron", "0 0 29 2 *", "--max-retries", "0", "--", "sh", "-c", nightly).exits(0)
		for _, status := range []int{1, 0} {
			s.start("schedule", "run", "nightly").exits(0)
			s.worker().exits(status)
		}
		s.wantWords("ran", "a a b")
	})
}

func TestAStreamStartsEachLineAsItComesAndResumes(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		path := filepath.Join(s.dir, "pipe")
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		args := mapScript(`echo $0 >> ran; echo $0`, "--stream", "-k")
		first := s.inShell("", `exec "$@" < pipe > out`, args)
		pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer pipe.Close()
		for n := 1; n <= 2; n++ {
			if _, err := pipe.WriteString(strconv.Itoa(n) + "\n"); err != nil {
				t.Fatal(err)
			}
			s.awaitWords("out", n)
		}
		first.signal(syscall.SIGINT)
		first.exits(130)
		s.inShell("1\n2\n3\n", `exec "$@" >> out`, args).exits(0)
		s.wantWords("out", "1 2 3")
		s.wantWords("ran", "1 2 3")
	})
}

func TestALineThatWaitsHasNotFailed(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		out := s.startWith("1\n2\n3\n", mapScript(`weir sleep nap 200ms; echo $0`, "--halt", "-k", "-j", "1", "--max-wait", "10s")...)
		s.await("all lines succeeded", func() bool { return strings.Contains(out.stdout.String(), "3") })
		if got := out.exits(0); got != "1\n2\n3\n" {
			t.Errorf("it printed %q", got)
		}
	})
}

func TestAMapWithChildren(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		args := mapScript(`weir add --child --max-retries 0 -- sh -c "echo child; [ $0 = good -o -e mended ]" >/dev/null; echo $0 >>ran; echo $0`, "-j", "1")
		run := func(status int, want string) string {
			t.Helper()
			p := s.startWith("good\nbad\n", args...)
			if got := strings.Join(slices.Sorted(strings.FieldsSeq(p.exits(status))), " "); got != want {
				t.Errorf("it printed %q, want %q", got, want)
			}
			return p.stderr.String()
		}
		if said := run(3, "good"); !strings.Contains(said, "starts anew") || !strings.Contains(said, "replay-failures --batch") {
			t.Errorf("it said:\n%s", said)
		}
		run(3, "good")
		s.wantWords("ran", "good bad good bad")

		s.touch("mended")
		s.start("replay-failures").exits(0)
		run(0, "bad good")
		s.wantWords("ran", "good bad good bad")
	})
}

func TestAMapResumesAfterAnotherWorkerEndedItsLastLine(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		args := mapScript(`weir add --child -- sh -c 'echo x >>started; until [ -e go ]; do sleep 0.02; done' >/dev/null; echo $0 >>ran; echo $0`, "-j", "1")
		first := s.startWith("a\n", args...)
		s.awaitWords("started", 1)
		first.signal(syscall.SIGINT)
		s.await("it is stopping", func() bool { return strings.Contains(first.stderr.String(), "Stopping") })
		s.touch("go")
		first.exits(130)
		s.worker().exits(0)
		if out := s.startWith("a\n", args...).exits(0); out != "a\n" {
			t.Errorf("it printed %q", out)
		}
		s.wantWords("ran", "a")
	})
}

func TestAMapRefusesAChildThatNothingWouldRun(t *testing.T) {
	t.Parallel()
	p := newSite(t, sqlite).startWith("a\n", mapScript(`echo '{"type": "mail"}' | weir enqueue --child -`, "--max-retries", "0")...)
	p.exits(1)
	if said := p.stderr.String(); !strings.Contains(said, `"mail", which this map has no handler for`) {
		t.Errorf("it said:\n%s", said)
	}
}

func TestATrialOfAMapsTasksIsRefusedAtOnce(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		s.startWith("1\n", mapScript("false", "--max-retries", "0")...).exits(1)
		trial := s.start("replay-failures", "--try-first", "10", "--max-wait", "1s")
		trial.exits(2)
		if said := trial.stderr.String(); !strings.Contains(said, "Trying 1 task ") || !strings.Contains(said, "repeat the map") {
			t.Errorf("it said:\n%s", said)
		}
	})
}

func TestAMapIgnoresTheFailureOfAnotherTaskThatItRecovers(t *testing.T) {
	t.Parallel()
	s := newSite(t, sqlite)
	s.enqueue(shellTask("victim", 0, "kill -9 $PPID"))
	s.worker().exits(-1)
	p := s.startWith("a\nb\n", mapScript(`echo $0`, "-k", "--halt", "1")...)
	if out := p.exits(0); out != "a\nb\n" || strings.Contains(p.stderr.String(), "failed attempt") {
		t.Errorf("it printed %q and:\n%s", out, &p.stderr)
	}
	s.wantHistory("victim", weir.DeadLettered, "crashed")
}
