package store

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/weirtype"
)

// An UpgradeReporter tells the user how far an upgrade has come.
type UpgradeReporter struct {
	upgrade weirtype.Upgrade
	report  func(weirtype.Upgrade)

	// Close ends the wait for the first step. Nothing is reported after it, unless the caller asks.
	Close func()
}

// StartUpgrade returns a reporter that calls report, or else logs. If the first step
// does not come soon, it reports that the upgrade is waiting for another process.
func StartUpgrade(ctx context.Context, upgrade weirtype.Upgrade, report func(weirtype.Upgrade)) *UpgradeReporter {
	if report == nil {
		report = logUpgrade
	}
	waiting := upgrade
	waiting.Activity = "waiting for another process to upgrade or unlock it"
	return &UpgradeReporter{upgrade: upgrade, report: report, Close: pace.Background(ctx, func(ctx context.Context) {
		if pace.Sleep(ctx, time.Second) == nil {
			report(waiting)
		}
	})}
}

// Step reports a line of a migration such as "40%: copying the tasks". It ignores any other line.
func (r *UpgradeReporter) Step(line string) {
	number, activity, _ := strings.Cut(line, "%: ")
	if percent, err := strconv.Atoi(number); err == nil {
		r.Close()
		r.upgrade.Percent, r.upgrade.Activity = percent, activity
		r.report(r.upgrade)
	}
}

// Committed reports the end, unless there was no step because another process did the upgrade.
func (r *UpgradeReporter) Committed() {
	r.Close()
	if r.upgrade.Activity != "" {
		r.upgrade.Percent, r.upgrade.Activity, r.upgrade.Done = 100, "done", true
		r.report(r.upgrade)
	}
}

// logUpgrade uses the default logger, as a store is opened before there is a queue with a logger of its own.
func logUpgrade(u weirtype.Upgrade) {
	slog.Info("weir: upgrading the store", "store", u.Store, "from", u.From, "to", u.To, "percent", u.Percent, "activity", u.Activity)
}
