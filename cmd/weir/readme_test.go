//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheReadmesShellLinesRun(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("```sh\n([^`]*weir map[^`]*)```").FindSubmatch(readme)
	if script == nil {
		t.Fatal("the README shows no map")
	}
	s := newSite(t, sqlite)
	s.touch("good.log")
	s.touch("bad.log")
	if err := os.Mkdir(filepath.Join(s.dir, "bad.log.gz"), 0o700); err != nil { // which even -f cannot overwrite
		t.Fatal(err)
	}
	sh := exec.CommandContext(t.Context(), "sh", "-c", string(script[1]))
	sh.Dir, sh.Env = s.dir, append(os.Environ(), "WEIR_DB=")
	out, err := sh.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "Is a directory") {
		t.Fatalf("%v:\n%s", err, out)
	}
	if _, err := os.Stat(filepath.Join(s.dir, "good.log.gz")); err != nil {
		t.Error(err)
	}
	if queued := s.start("list", "--state", "queued").exits(0); !strings.Contains(queued, "bad.log") {
		t.Errorf("the failure was not replayed:\n%s%s", out, queued)
	}
}
