package dashboard_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/weirtest"
)

// startBrowser returns the context of a headless Chromium that lasts for the test.
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Missing(t, "Chromium", "put chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, // those of httptest
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	check(t, chromedp.Do(ctx))
	return ctx
}

// A tab looks at a site.
type tab struct {
	*site
	ctx context.Context
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) open(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + page))
}

// load does what leads to another page, and waits for that.
func (b tab) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	check(b.t, err)
}

func (b tab) eval(script string) bool {
	b.t.Helper()
	holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise))
	check(b.t, err)
	return holds
}

func (b tab) holds(script string) {
	b.t.Helper()
	if !b.eval(script) {
		b.t.Errorf("not so: %s", script)
	}
}

func (b tab) shows(text string) {
	b.t.Helper()
	eventually(b.t, "the page showed "+text, func() bool { return b.eval(fmt.Sprintf("document.body.innerText.includes(%q)", text)) })
}

// refresh has the page ask the server. It asks again if the page's timer began a later refresh, as the page then drops the answer.
func (b tab) refresh() {
	b.t.Helper()
	eventually(b.t, "a refresh was the latest", func() bool {
		return b.eval(`{ const number = live.latest + 1; refresh().then(() => live.latest === number) }`)
	})
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, test := range map[string]func(tab){
		"pages fit any width, run no user's text and break no policy": pagesAreSound,
		"a refresh keeps what the reader is doing":                    refreshKeepsState,
		"it works without scripts":                                    worksWithoutScripts,
		"it works by keyboard":                                        worksByKeyboard,
		"the theme follows the system until it is chosen":             themeIsRemembered,
		"a running task's log is followed":                            logIsFollowed,
		"a bulk action states its filter and count":                   bulkActionsAreStated,
		"a double click acts once, on what was clicked":               doubleClicksActOnce,
		"a setting is overridden and unset":                           settingsAreOverridden,
		"a task is edited":                                            tasksAreEdited,
		"progress is followed":                                        progressIsFollowed,
		"a tag is found, and erased once its name is typed":           aTagIsFoundAndErased,
		"a dialog is modal":                                           dialogsAreModal,
		"nothing moves under the mouse":                               nothingMovesUnderTheMouse,
		"the focus and the scrolling survive an action":               focusSurvivesAnAction,
		"stale data is marked, and a notice goes":                     staleDataIsMarked,
		"a page that waits for an action is not called live":          aSlowActionIsMarked,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, weirtest.New(t))
			s.fillAwkwardly()
			ctx, stop := chromedp.NewContext(browser)
			defer stop()
			ctx, stop = context.WithTimeout(ctx, 3*time.Minute)
			defer stop()
			test(tab{s, ctx})
		})
	}
}

func pagesAreSound(b tab) {
	console := chromedp.Console(b.ctx)
	for _, page := range append([]string{"task?id=" + url.QueryEscape(awkward), "tasks?state=dead-lettered"}, sections...) {
		b.open(page)
		for _, width := range []int64{320, 770, 820, 1000, 1160, 1280} {
			b.do(chromedp.EmulateViewport(width, 700))
			if !b.eval(`!window.ran && [root, ...document.querySelectorAll(".card, .tiles")].every((box) => box.scrollWidth <= box.clientWidth)`) {
				b.t.Errorf("page %q ran a user's script, or is cut off at %d px", page, width)
			}
		}
	}
	b.eval(`!console.log("end")`)
	for message, err := range console {
		check(b.t, err)
		if message.Text == "end" {
			break
		}
		b.t.Errorf("the console says %s: %s", message.Type, message.Text)
	}
}

func refreshKeepsState(b tab) {
	b.do(chromedp.EmulateViewport(1000, 300))
	b.open("schedules")
	b.do(click("summary"), chromedp.SendKeys(chromedp.CSS("input[type=search]"), "half typed"))
	b.eval(`scrollTo(0, 40), !(window.field = document.activeElement).setSelectionRange(0, 4)`)
	// It comes first on the page, so everything else has to make room.
	check(b.t, b.SetSchedule(b.t.Context(), weir.Schedule{Name: "added", Every: time.Hour, Tasks: []weir.Spec{{Type: "good"}}}))
	b.shows("added")
	b.holds(`document.activeElement === field && field.value === "half typed" && field.selectionEnd === 4`)
	b.holds(`[...document.querySelectorAll("details")].map(d => d.open).join() === "false,true" && scrollY === 40`)

	b.eval(`field.blur(), !getSelection().selectAllChildren(document.querySelector("h2.name"))`)
	check(b.t, b.RemoveSchedule(b.t.Context(), "added"))
	b.refresh()
	b.holds(`String(getSelection()).includes("added")`)
	b.eval(`!getSelection().empty()`)
	b.refresh()
	b.holds(`!document.body.innerText.includes("added")`)
}

func worksWithoutScripts(b tab) {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	check(b.t, err)
	b.open("dead-letters")
	b.load(click("td button"))
	b.load(click("#question .primary"))
	b.shows("Replayed 1 dead-lettered task")
	b.holds(`document.getElementById("live").hidden`)
	b.expect(map[string]weir.State{awkward: weir.Queued})
}

func worksByKeyboard(b tab) {
	b.open("tasks")
	// In one event, as from a keyboard, so that the page can keep the slash out of the field.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	check(b.t, err)
	b.load(chromedp.KeyEvent(".." + kb.Enter))
	b.holds(`document.querySelectorAll("tbody tr").length === 2`)
	b.load(chromedp.Focus(chromedp.CSS("tbody a")), chromedp.KeyEvent(kb.Enter))
	b.do(chromedp.Focus(chromedp.CSS("button.danger")), chromedp.KeyEvent(kb.Enter))
	b.shows("Cancel this task?")
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.shows("Cancelled task “..”.")
	b.expect(map[string]weir.State{"..": weir.Cancelled})
}

func themeIsRemembered(b tab) {
	const dark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 50`
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	check(b.t, err)
	b.open("")
	b.holds(dark)
	b.do(click("#theme"))
	b.open("queues")
	b.holds("!(" + dark + ")")
}
