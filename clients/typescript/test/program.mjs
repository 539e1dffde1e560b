// The TypeScript client's side of clients/test: `program.mjs work|enqueue|wait|signal ARGUMENTS_AS_JSON`. program.py is its twin.
import console from "node:console";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import * as weir from "weirqueue";

const [action, json] = process.argv.slice(2);
const given = JSON.parse(json);
const token = process.env.TOKEN_FUNCTION && (() => readFile(process.env.TOKEN_FUNCTION, "utf8"));

if (action !== "work") {
  const client = new weir.Client({ token });
  const answer = await client[action](...given).catch(({ name, status = null, message }) => ({ raised: name, status, message }));
  console.log(JSON.stringify(answer ?? null));
  process.exit();
}

const worker = new weir.Worker({ token, ...given[0] });
const cycle = [];
cycle.push(cycle);
const results = { nan: NaN, set: new Set([1]), cycle, surrogate: "a\ud800", huge: "x".repeat(20 << 20) };

worker.handle("echo", (job) => job.payload);

worker.handle("return", (job) => results[job.payload]);

worker.handle("throw", (job) => {
  if (job.attempt > 1) return;
  throw {
    error: new Error("bad \ud800"),
    odd: undefined,
    unprintable: Object.assign(new Error(), { toString: null }),
    permanent: new weir.Permanent("no"),
    snooze: new weir.Snooze("", { delayMs: 3_600_000 }),
  }[job.payload];
});

// It runs until a file exists.
worker.handle("gate", async (job) => {
  job.log("started");
  job.progress(1, 2, "half");
  while (!existsSync(job.payload)) {
    await sleep(20);
    if (job.stopping.aborted) console.log("stopped", job.id);
    job.throwIfStopping();
  }
});

worker.handle("block", (job) => {
  for (const end = Date.now() + job.payload; Date.now() < end; );
});

worker.handle("deaf", (job) => {
  job.log("started");
  return sleep(600_000);
});

worker.handle("chatter", (job) => {
  for (let i = 0; i < 6000; i++) job.log(`${i},${"é".repeat(300)}`);
  job.log("a\ud800");
});

worker.handle("flow", async (job) => {
  const charge = (key) => {
    console.log("charged");
    return [job.payload, key.startsWith(job.effectKey)];
  };
  const charged = await job.step("charge", charge, { dependency: "bank" });
  if ((await job.loadCursor()) === null) await job.saveCursor(job.payload);
  await job.sleep("nap", 50);
  const late = await job.awaitSignal("never", { timeoutMs: 1 }).catch((error) => {
    if (error instanceof weir.SignalTimeout) return "late";
    throw error;
  });
  const address = await job.awaitSignal("address");
  await job.addChildren([1, 2].map((payload) => ({ type: "echo", payload, maxRetries: 1 })));
  const resultsOf = (tasks) => tasks.map((task) => task.result);
  return [charged, await job.loadCursor(), late, address, resultsOf(await job.awaitChildren()), resultsOf(await job.parents())];
});

worker.handle("twice", async (job) => {
  await job.step("a", () => Promise.reject(new Error())).catch(async () => job.log(await job.step("a", () => "second try")));
  await job.step("a", () => 2);
});

worker.handle("quota", (job) => {
  const headers = new globalThis.Headers({ "X-RateLimit-Limit": "60", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "600" });
  const call = async () => {
    await sleep(0);
    if (job.payload === "refused") throw new weir.TaskError("HTTP 429", { status: 429, headers });
    job.reportQuota(headers);
  };
  return job.payload === "own" ? call() : job.step("call", call, { dependency: job.payload });
});

worker.handle("remind", async (job) => {
  for (const day of ["monday", "tuesday"]) await job.step(day, () => job.addChildren([{ type: "echo" }]));
});

worker.handle("adopt", (job) => job.addChildren([{ type: "echo", id: job.payload }]));

await worker.run();
