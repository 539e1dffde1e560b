package cli

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/weirtype"
)

func TestTheLastStateOfADependencyIsAlwaysShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(newLogHandler(term.New(&out)))
		for range 20 {
			log.Info("dependency down", "reason", "a blip")
			log.Info("dependency healthy", "reason", "api is back")
		}
		log.Info("dependency down", "reason", "an outage")
		time.Sleep(time.Minute)
		synctest.Wait()
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		testenv.Equal(t, "lines", len(lines), burst+1)
		testenv.Mentions(t, lines[len(lines)-1], "an outage (and 35 more like it)")
	})
}

func TestOneDependencyDoesNotHideTheLastStateOfAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(newLogHandler(term.New(&out)))
		for range burst {
			log.Info("dependency healthy", "dependency", "api", "reason", "api is back")
		}
		log.Info("dependency down", "dependency", "api", "reason", "api is away")
		for i := range 1000 {
			log.Info("dependency down", "dependency", i, "reason", "a host is away")
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		testenv.Mentions(t, out.String(), "api is away")
		testenv.Equal(t, "the hosts flood the log", strings.Count(out.String(), "\n") > 30, false)
	})
}

func TestANoteFollowsTheRowOfItsDependency(t *testing.T) {
	var out strings.Builder
	printDependencies(term.New(&out), "", []weir.Dependency{
		{DependencyStatus: weirtype.DependencyStatus{Dependency: "api", State: weir.DependencyDown, Reason: "api is away"}},
		{DependencyStatus: weirtype.DependencyStatus{Dependency: "mail", State: weir.DependencyHealthy}},
	})
	testenv.Mentions(t, out.String(), "└ api is away\nmail")
}
