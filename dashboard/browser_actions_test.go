package dashboard_test

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirqueue/weir"
)

type point struct{ X, Y float64 }

// buttonNamed is a script that finds a button by the start of its text.
func buttonNamed(text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("button")].findLast((button) => button.textContent.startsWith(%q))`, text)
}

// pointAt moves the mouse onto a button.
func (b tab) pointAt(text string) point {
	b.t.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[point](`{
		const button = `+buttonNamed(text)+`;
		button.scrollIntoView({ block: "nearest" });
		const box = button.getBoundingClientRect();
		({ X: box.x + box.width / 2, Y: box.y + box.height / 2 });
	}`))
	check(b.t, err)
	b.mouse(at, time.Now(), "mouseMoved")
	return at
}

// mouse sends events that bear the time when, so that a slow machine does not stretch a double click.
func (b tab) mouse(at point, when time.Time, events ...input.DispatchMouseEventType) {
	b.t.Helper()
	for _, event := range events {
		_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: event, X: at.X, Y: at.Y, Button: "left", ClickCount: 1, Timestamp: input.TimeSinceEpoch(float64(when.UnixMilli()) / 1000),
		})
		check(b.t, err)
	}
}

func (b tab) clickAt(at point, when time.Time) {
	b.t.Helper()
	b.mouse(at, when, "mousePressed", "mouseReleased")
}

func (b tab) press(text string) {
	b.t.Helper()
	b.clickAt(b.pointAt(text), time.Now())
	b.settle()
}

// doubleClick lets the first click have its whole effect before the second.
func (b tab) doubleClick(at point) {
	b.t.Helper()
	first := time.Now()
	b.clickAt(at, first)
	b.settle()
	b.clickAt(at, first.Add(450*time.Millisecond))
	b.settle()
}

func (b tab) settle() {
	b.t.Helper()
	eventually(b.t, "the action had ended", func() bool { return b.eval(`!root.ariaBusy`) })
}

// leave moves the mouse off the page's content, and refreshes that.
func (b tab) leave() {
	b.t.Helper()
	b.mouse(point{1, 1}, time.Now(), "mouseMoved")
	b.refresh()
}

func (b tab) paused() (queues []string) {
	status, err := b.Status(b.t.Context())
	check(b.t, err)
	for _, q := range status.Queues {
		if q.Paused {
			queues = append(queues, q.Name)
		}
	}
	return queues
}

func bulkActionsAreStated(b tab) {
	b.add(slices.Repeat([]weir.Spec{{Type: "good", Queue: "bulk"}}, 217)...)
	b.add(slices.Repeat([]weir.Spec{{Type: "good", Queue: "bulk", Tenant: "acme"}}, 5)...)
	b.open("tasks?state=queued&queue=bulk")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=tenant]"), "acme"))
	b.press("Cancel matches")
	b.shows("Press Search first")
	b.holds(`!dialog.open`)

	b.load(click("#filters .primary"))
	b.eval(`!history.back()`)
	eventually(b.t, "the first list was back, with its own filters", func() bool {
		back, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](
			`document.readyState === "complete" && !location.search.includes("acme") && document.querySelector("[name=tenant]").value === ""`))
		return back && err == nil
	})
	b.press("Cancel matches")
	b.shows("Cancel 222 tasks?")

	b.open("tasks?state=queued&tenant=acme")
	b.press("Cancel matches")
	b.holds(`/Cancel 5 tasks\?\s+State\s+queued\s+Tenant\s+acme/.test(dialog.innerText)`)
	b.press("Cancel 5 tasks")
	b.shows("Cancelled 5 queued tasks with tenant “acme”.")
	equal(b.t, "cancelled", b.counts()[weir.Cancelled], 5)
}

func doubleClicksActOnce(b tab) {
	b.add(failing("a", "no"), failing("b", "no"), failing("c", "no"))
	b.DrainAll()
	b.open("tasks?state=dead-lettered")
	at := b.pointAt("Replay b")
	b.doubleClick(at)
	b.clickAt(at, time.Now().Add(time.Second)) // even much later, no neighbour has taken its place
	b.settle()
	b.expect(map[string]weir.State{"a": weir.DeadLettered, "b": weir.Queued, "c": weir.DeadLettered})
	b.leave()
	b.holds("!" + buttonNamed("Replay b"))

	b.open("queues")
	b.doubleClick(b.pointAt("Pause default"))
	equal(b.t, "paused", b.paused(), []string{"default"})
	b.holds("!!" + buttonNamed("Resume default"))

	b.addSchedule("often")
	b.open("schedules?name=often")
	b.doubleClick(b.pointAt("Run now"))
	b.holds(`dialog.open`)
	// On a slow link, the second click comes before the answer to the first.
	b.eval(`!!(window.sent = 0, window.realFetch = fetch, window.fetch = (address, options) =>
		options.method ? new Promise((wake) => (sent++, window.answer = wake)).then(() => realFetch(address, options)) : realFetch(address, options))`)
	at = b.pointAt("Run now")
	b.clickAt(at, time.Now())
	b.clickAt(at, time.Now().Add(2*time.Second))
	b.holds(`answer(), sent === 1`)
	b.shows("Enqueued 1 task of schedule “often”.")
}

func dialogsAreModal(b tab) {
	b.add(weir.Spec{Type: "good", Dependency: "smtp"})
	b.do(chromedp.EmulateViewport(1280, 1400))
	b.open("dependencies")
	beneath := b.pointAt("Mark up")
	b.press("Mark down smtp")
	for range 6 {
		b.do(chromedp.KeyEvent(kb.Tab))
		b.holds(`dialog.contains(document.activeElement)`)
	}
	b.do(chromedp.SendKeys(chromedp.CSS("[name=for]"), "soon"+kb.Enter))
	b.shows("not a duration")
	b.holds(`dialog.open && document.querySelector("[name=for]").value === "soon"`)
	b.doubleClick(beneath)
	b.holds(`!dialog.open && document.activeElement === ` + buttonNamed("Mark down smtp"))
	d, err := b.Dependency(b.t.Context(), awkward)
	check(b.t, err)
	equal(b.t, "the dependency beneath is still held", d.Held, true)
}

func nothingMovesUnderTheMouse(b tab) {
	check(b.t, b.MarkDown(b.t.Context(), "aimed-at", "", 0))
	b.add(slices.Repeat([]weir.Spec{{Type: "good", Dependency: "aimed-at"}}, 5)...)
	b.open("dependencies")
	at := b.pointAt("Mark up aimed-at")
	b.add(weir.Spec{Type: "good", Dependency: "aimed-at"})
	b.refresh()
	b.holds(`root.dataset.state === "Live" && document.querySelector(".figures dd").innerText === "6"`)

	check(b.t, b.MarkDown(b.t.Context(), "busier", "", 0))
	b.add(slices.Repeat([]weir.Spec{{Type: "good", Dependency: "busier"}}, 50)...)
	b.refresh()
	b.holds(`root.dataset.state === "Waiting"`)
	b.clickAt(at, time.Now())
	b.shows("Marked “aimed-at” up.")
	b.settle()
	b.leave()
	b.holds(`root.dataset.state === "Live" && document.querySelector("h2.name").innerText.startsWith("busier")`)
}

func focusSurvivesAnAction(b tab) {
	for i := range 40 {
		b.add(weir.Spec{Type: "good", Queue: fmt.Sprint("q", 10+i)})
	}
	b.open("queues")
	b.do(chromedp.KeyEvent(kb.Tab))
	b.holds(buttonNamed("Pause q40") + `.focus(), (window.scrolled = scrollY) > 0`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows("Paused queue “q40”.")
	b.settle()
	b.holds(`Math.abs(scrollY - scrolled) < 3 && document.activeElement === ` + buttonNamed("Resume q40"))
}

func staleDataIsMarked(b tab) {
	inView := func(id string) string {
		return `{ const box = byId("` + id + `").getBoundingClientRect(); box.height > 0 && box.top > 0 && box.bottom < innerHeight }`
	}
	b.do(chromedp.EmulateViewport(820, 300))
	b.open("dependencies")
	b.press("Mark up")
	b.eval(`!scrollTo(0, 300)`)
	b.holds(inView("notices"))
	b.eval(`!document.getAnimations().forEach((animation) => animation.finish())`)
	eventually(b.t, "the notice had gone", func() bool { return b.eval(`!byId("notices").firstChild`) })

	b.server.Close()
	b.shows("The server is not answering.")
	b.holds(`scrollY > 0 && byId("live").innerText === "Stale" && getComputedStyle(byId("main")).opacity < 1`)
	b.holds(inView("stale"))
}

func aSlowActionIsMarked(b tab) {
	// An import holds the write lock until its file ends. It reads the second line only once it has the lock.
	file, writer := io.Pipe()
	defer writer.Close()
	go func() { _, _ = b.Import(b.ctx, file) }()
	for _, line := range []string{`{"format":"weir-export","version":2,"id":"slow"}`, ""} {
		_, err := fmt.Fprintln(writer, line)
		check(b.t, err)
	}
	b.open("queues")
	b.clickAt(b.pointAt("Pause"), time.Now())
	b.holds(`live.latest++, live.shownAt = new Date(Date.now() - oldAfter), showState(), root.ariaBusy && root.dataset.state === "Waiting"`)
	b.shows("It waits until your action is done.")

	check(b.t, writer.Close())
	b.settle()
	b.leave()
	b.holds(`root.dataset.state === "Live"`)
}
