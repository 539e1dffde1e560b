// The thread that claims tasks and renews their leases. A handler that blocks the main thread cannot hold it up.
import { setTimeout as sleep } from "node:timers/promises";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { Connection, hasStatus, pauseMs, temporary } from "./connection.js";
import type { WeirError } from "./errors.js";
import type { Claimed } from "./job.js";
import { encode } from "./json.js";

export interface Settings {
  url: string;
  /** If there is none, the main thread has a function for it. */
  token?: string | { file: string };
  concurrency: number;
  claim: { worker: string; types: string[]; queues?: string[]; leaseMs: number };
}

export type ToKeeper = { kind: "release"; lease: string } | { kind: "stop" } | { kind: "token"; token: string };

export type FromKeeper =
  | { kind: "claimed"; task: Claimed }
  | { kind: "stop" | "interrupt" | "end"; lease: string; reason: string }
  | { kind: "warning"; message: string }
  | { kind: "needs-token" }
  | { kind: "claims-ended"; failure?: { message: string; status: number } };

// A claim is short, so that a stop can wait for it. One that is cut off may have started a task.
const claimWaitMs = 2000;

const { url, token, concurrency, claim } = workerData as Settings;
const port = parentPort as MessagePort;
const connection = new Connection({ url, token: token ?? askForToken });
const held = new Map<string, AbortController>();
const wantToken: ((token: string) => void)[] = [];
let stopped = false;
let wake = () => {};

function tell(message: FromKeeper): void {
  port.postMessage(message);
}

function askForToken(): Promise<string> {
  tell({ kind: "needs-token" });
  return new Promise((got) => wantToken.push(got));
}

async function claimUntilStopped(): Promise<void> {
  let accepted = false;
  let failures = 0;
  while (!stopped) {
    if (held.size >= concurrency) {
      await new Promise<void>((woken) => (wake = woken));
      continue;
    }
    try {
      const body = encode({ ...claim, waitMs: claimWaitMs, max: Math.min(concurrency - held.size, 1000) });
      const { tasks } = await connection.request<{ tasks: Claimed[] }>("work/claim", body, 0);
      if (failures > 0) tell({ kind: "warning", message: "claims tasks again" });
      [accepted, failures] = [true, 0];
      for (const task of tasks) {
        void keep(task.token);
        tell({ kind: "claimed", task });
      }
    } catch (error) {
      if (!temporary(error) || (hasStatus(error, 401) && !accepted)) throw error;
      if (++failures === 1) tell({ kind: "warning", message: `cannot claim tasks, and will keep trying: ${String(error)}` });
      await sleep(pauseMs(failures));
    }
  }
}

/** Sends heartbeats until the lease is released or has ended. */
async function keep(lease: string): Promise<void> {
  const release = new AbortController();
  held.set(lease, release);
  const term = claim.leaseMs;
  const lapse = setTimeout(() => tell({ kind: "interrupt", lease, reason: "no server was reached for the lease's term" }), term);
  let failures = 0;
  while (await sleep(Math.min(term / 4, failures ? 250 : Infinity), true, { signal: release.signal }).catch(() => false)) {
    try {
      const { stop, reason } = await connection.send<{ stop: boolean; reason: string }>("work/heartbeat", encode({ token: lease }), term / 2);
      failures = 0;
      lapse.refresh();
      if (stop) tell({ kind: "stop", lease, reason });
    } catch (error) {
      failures++;
      if (hasStatus(error, 409)) {
        tell({ kind: "end", lease, reason: "the lease has ended" });
        break;
      }
    }
  }
  clearTimeout(lapse);
}

port.on("message", (message: ToKeeper) => {
  switch (message.kind) {
    case "release":
      held.get(message.lease)?.abort();
      held.delete(message.lease);
      break;
    case "stop":
      stopped = true;
      break;
    case "token":
      wantToken.shift()?.(message.token);
  }
  wake();
});

claimUntilStopped().then(
  () => tell({ kind: "claims-ended" }),
  ({ message, status }: WeirError) => tell({ kind: "claims-ended", failure: { message, status } }),
);
