// Keeps the page up to date, and says so when it is not.
"use strict";

const refreshEvery = 2000;
const followEvery = 400;
const slowAfter = 4000; // an answer that takes longer marks the page as stale
const oldAfter = 10000; // a page that waits longer shows its age
const giveUpAfter = 15000;

const live = {
  shownAt: new Date(),
  failure: "", // why the last refresh failed
  held: false, // the last refresh would have moved what the reader is aiming at
  latest: 0, // numbers the refreshes, so that a slow answer never replaces a newer one
  mouse: null,
};

// A row or a card: the thing that its buttons act on.
const itemSelector = "main :is(tr, li, section)[id]";
const controlSelector = "main :is(a, button, summary)";

function underMouse(selector) {
  return (live.mouse && document.elementFromPoint(live.mouse.x, live.mouse.y)?.closest(selector)) ?? [];
}

// The page waits while someone selects text, is asked a question, or reads back in a growing log.
function readerIsBusy() {
  const selected = getSelection().type === "Range" && !document.activeElement.matches("input");
  const readingBack = document.querySelector("[data-follow]")?.scrollTop <= -1;
  return selected || readingBack || byId("dialog").open;
}

const isFrozen = () => byId("live").ariaPressed !== "true";

// showState makes sure that a still page is never taken for a live one, wherever it is scrolled to.
function showState() {
  const slowAction = root.ariaBusy && new Date() - live.shownAt > slowAfter;
  const state = isFrozen() ? "Frozen" : live.failure ? "Stale" : slowAction || live.held || readerIsBusy() ? "Waiting" : "Live";
  const waits = slowAction ? "It waits until your action is done." : "It waits while you point at or select something.";
  const why = { Frozen: "The refresh is switched off.", Stale: live.failure, Waiting: waits }[state];
  const text = `This page is from ${live.shownAt.toLocaleTimeString()}. ${why}`;
  if (byId("live").textContent !== state) byId("live").textContent = state;
  root.dataset.state = state;
  const stale = byId("stale");
  stale.hidden = state === "Live" || byId("failure") !== null || (state !== "Stale" && new Date() - live.shownAt < oldAfter);
  stale.className = state === "Stale" ? "notice bad" : "notice quiet";
  if (!stale.hidden && stale.firstChild.textContent !== text) stale.firstChild.textContent = text;
}

// show morphs the page, unless that would move what the mouse is on or remove what the keyboard is on.
// The buttons of changed, a row or a card that was just acted on, are expected to change.
function show(page, changed) {
  const [main, wanted] = [byId("main"), page.getElementById("main")];
  const asItem = (element) => (changed?.contains(element) ? changed : element);
  const pinned = [underMouse(controlSelector), underMouse("main :is(tr[id], .buttons)")].flat().map(asItem);
  const focused = document.activeElement;
  const kept = focused.matches(`${controlSelector}:focus-visible`) ? [asItem(focused)] : [];
  const others = (elements) => elements.filter((element) => element !== main);
  live.held = !wouldStay(main, wanted, others(pinned), others(kept));
  morph(byId("menu"), page.getElementById("menu"));
  if (live.held) {
    const wantedItem = changed && page.getElementById(changed.id);
    if (wantedItem) morph(changed, wantedItem);
    else changed?.classList.add("gone");
    return;
  }
  morph(main, wanted);
  document.title = page.title;
  live.shownAt = new Date();
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

// refresh asks the server even if the page waits, so that a failure is always noticed.
async function refresh(changed) {
  const number = ++live.latest;
  const fail = (why) => {
    if (number === live.latest) live.failure = why;
    showState();
  };
  const slow = setTimeout(fail, slowAfter, live.failure || "The server is not answering.");
  try {
    const { page } = await request(location.href, { signal: AbortSignal.timeout(giveUpAfter) });
    if (!page?.getElementById("main")) throw new Error("The server answered with another page.");
    if (number === live.latest && (changed || !(isFrozen() || readerIsBusy()))) show(page, changed);
    fail("");
  } catch (error) {
    fail(error.message);
  } finally {
    clearTimeout(slow);
  }
}

async function every(ms, step) {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, ms));
    if (!document.hidden) await step();
  }
}

// followLog keeps the log of an unfinished task up to date.
async function followLog() {
  const log = byId("log-text");
  const wanted = () => log?.dataset.follow && !isFrozen() && !readerIsBusy();
  if (!wanted()) return;
  try {
    const { text } = await request(log.dataset.follow, { signal: AbortSignal.timeout(giveUpAfter) });
    if (wanted() && log.textContent !== text) log.firstChild.textContent = text;
  } catch {
    // refresh says when the server is away.
  }
}

if (!("still" in byId("main").dataset)) {
  const refreshUnlessFrozen = () => isFrozen() || root.ariaBusy || document.hidden || refresh();
  byId("live").hidden = false;
  byId("live").addEventListener("click", () => {
    byId("live").ariaPressed = String(isFrozen());
    showState();
  });
  for (const type of ["pointermove", "pointerdown"]) {
    addEventListener(type, ({ pointerType, x, y }) => (live.mouse = pointerType === "touch" ? null : { x, y }));
  }
  root.addEventListener("pointerleave", () => (live.mouse = null));
  document.addEventListener("visibilitychange", refreshUnlessFrozen);
  every(refreshEvery, refreshUnlessFrozen);
  every(followEvery, followLog);
  every(followEvery, showState);
}
