package progress

import (
	"context"
	"sync"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/pace"
)

// An Upgrade shows how far the upgrade of a store has come: with a live bar on a terminal,
// and elsewhere with a line for each activity and every few seconds. Without an upgrade it shows nothing.
type Upgrade struct {
	printer *term.Printer
	store   string
	began   time.Time
	stop    func() // nil until the first report

	mu   sync.Mutex
	last weir.Upgrade
}

// NewUpgrade returns a display for a store that is about to be opened.
func NewUpgrade(p *term.Printer, store string) *Upgrade {
	return &Upgrade{printer: p, store: store, began: time.Now()}
}

// Report is the function for a store's option OnUpgrade.
func (u *Upgrade) Report(now weir.Upgrade) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stop == nil {
		u.printer.Hanging("", term.Sprintf("Upgrading %s from format %d to format %d. It is safe to interrupt this.", u.store, now.From, now.To))
		u.stop = pace.Background(context.Background(), u.keepShowing)
	}
	changed := now.Activity != u.last.Activity
	u.last = now
	if !now.Done && (changed || u.printer.Live()) {
		u.show()
	}
}

// keepShowing lets the user see that a long step is alive.
func (u *Upgrade) keepShowing(ctx context.Context) {
	every := PlainEvery
	if u.printer.Live() {
		every = time.Second / 4
	}
	for pace.Sleep(ctx, every) == nil {
		u.mu.Lock()
		u.show()
		u.mu.Unlock()
	}
}

func (u *Upgrade) show() {
	line := term.Dotted(term.Bold.On(term.Sprintf("%d%%", u.last.Percent)),
		term.Plain(time.Since(u.began).Truncate(time.Second).String()), term.Plain(u.last.Activity))
	if u.printer.Live() {
		u.printer.SetFooter(drawBar(Position{int64(u.last.Percent), 100}, u.printer.Width()-1) + " " + line)
	} else {
		u.printer.Print(line)
	}
}

// Stop ends the display once opening the store has ended, and returns the last report.
func (u *Upgrade) Stop() weir.Upgrade {
	if u.stop != nil {
		u.stop()
		u.printer.SetFooter("")
	}
	if u.last.Done {
		u.printer.Printf("The upgrade took %s.", duration.Rough(time.Since(u.began)))
	}
	return u.last
}
