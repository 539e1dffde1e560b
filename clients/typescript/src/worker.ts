import { hostname } from "node:os";
import { Worker as Thread } from "node:worker_threads";
import { Connection, type ConnectionOptions, resolve } from "./connection.js";
import { Stopped, WeirError } from "./errors.js";
import { type Claimed, type Handler, Job } from "./job.js";
import type { FromKeeper, Settings, ToKeeper } from "./keeper.js";
import { Lease, warn } from "./lease.js";

export interface WorkerOptions extends ConnectionOptions {
  /** Its name in tasks' histories. The default is the host and the process id. */
  name?: string;
  /** The default is all queues. */
  queues?: string[];
  /** How many tasks run at once. The default is 10. */
  concurrency?: number;
  /** This long without a heartbeat counts as a crash. The default is 10 s. */
  leaseMs?: number;
  /** How long running tasks get to finish after a stop. The default is 20 s. */
  graceMs?: number;
}

/** The time for a handler to give up, and then for its task to be handed back. */
const unwindMs = 2000;
// Not "interrupted", which dead-letters a task that must not be repeated.
const notStarted = { outcome: "snoozed", delayMs: 1, noEffect: true, error: "its worker stopped before starting it" };

/** Runs tasks. */
export class Worker {
  readonly #options: WorkerOptions & Required<ConnectionOptions>;
  readonly #connection: Connection;
  readonly #handlers = new Map<string, Handler>();
  readonly #running = new Map<string, Lease>();
  #keeper?: Thread;
  #stops = 0;
  #claiming = false;
  #failure?: Error;
  #changed = () => {};

  constructor(options: WorkerOptions = {}) {
    if (!((options.concurrency ?? 1) >= 1)) throw new RangeError(`concurrency must be at least 1, not ${options.concurrency}`);
    this.#options = { ...options, ...resolve(options) };
    this.#connection = new Connection(this.#options);
  }

  /** Sets the handler of a type. */
  handle<Payload = unknown>(type: string, handler: Handler<Payload>): this {
    this.#handlers.set(type, handler as Handler);
    return this;
  }

  /** Works until stop is called. Ctrl-C and SIGTERM call it. */
  async run(): Promise<void> {
    if (this.#handlers.size === 0) throw new TypeError("the worker has no handler: add one with handle, before you call run");
    const keeper = (this.#keeper = this.#startKeeper());
    const stop = () => this.stop();
    const isIdle = () => this.#running.size === 0 && !this.#claiming;
    process.on("SIGINT", stop).on("SIGTERM", stop);
    await this.#waitFor(() => this.#stops > 0);
    this.#tell({ kind: "stop" });
    await this.#waitFor(() => isIdle() || this.#stops > 1, this.#options.graceMs ?? 20_000);
    for (const lease of this.#running.values()) lease.stop("the worker is stopping", true);
    await this.#waitFor(isIdle, unwindMs);
    const unfinished = [...this.#running.values()];
    for (const lease of unfinished) void lease.settle({ outcome: "interrupted" }).catch(warnUnlessStopped).finally(() => this.#changed());
    await this.#waitFor(() => !this.#claiming && unfinished.every((lease) => lease.ended), unwindMs);
    for (const lease of unfinished) lease.end("the worker has stopped");
    process.off("SIGINT", stop).off("SIGTERM", stop);
    await keeper.terminate();
    const failure = this.#failure;
    [this.#stops, this.#failure] = [0, undefined];
    if (failure) throw failure;
    if (unfinished.length > 0) {
      throw new DOMException(`${unfinished.length} tasks did not end in time: exit now, because another worker may start them`, "TimeoutError");
    }
  }

  /** Stops claiming, and lets running tasks finish. A second call ends their grace time. */
  stop(): void {
    this.#stops++;
    this.#changed();
  }

  #waitFor(condition: () => boolean, ms = Infinity): Promise<void> {
    return new Promise((done) => {
      const timer = ms < 2 ** 31 ? setTimeout(done, ms) : undefined;
      this.#changed = () => {
        if (!condition()) return;
        clearTimeout(timer);
        done();
      };
      this.#changed();
    });
  }

  #startKeeper(): Thread {
    const { url, token, queues, name = `${hostname()}-${process.pid}`, concurrency = 10, leaseMs = 10_000 } = this.#options;
    const workerData: Settings = {
      url,
      token: typeof token === "function" ? undefined : token,
      concurrency,
      claim: { worker: name, types: [...this.#handlers.keys()], queues, leaseMs },
    };
    this.#claiming = true;
    // It needs none of the program's flags, and a thread refuses some, such as --input-type.
    return new Thread(new URL("./keeper.js", import.meta.url), { workerData, execArgv: [] })
      .on("message", (message: FromKeeper) => this.#hear(message))
      .on("error", (error) => this.#endClaims(error));
  }

  #tell(message: ToKeeper): void {
    this.#keeper?.postMessage(message);
  }

  #hear(message: FromKeeper): void {
    switch (message.kind) {
      case "claimed":
        return void this.#work(message.task);
      case "stop":
      case "interrupt":
        return this.#running.get(message.lease)?.stop(message.reason, message.kind === "interrupt");
      case "end":
        return this.#running.get(message.lease)?.end(message.reason);
      case "warning":
        return warn(message.message);
      case "needs-token":
        return void this.#sendToken();
      case "claims-ended":
        return this.#endClaims(message.failure && new WeirError(message.failure.message, message.failure.status));
    }
  }

  #endClaims(failure?: Error): void {
    this.#claiming = false;
    this.#failure ??= failure;
    this.#stops ||= 1;
    this.#changed();
  }

  async #sendToken(): Promise<void> {
    let token = "";
    try {
      if (typeof this.#options.token === "function") token = String(await this.#options.token());
    } catch (error) {
      warn(`cannot read the token: ${String(error)}`);
    }
    this.#tell({ kind: "token", token });
  }

  async #work(task: Claimed): Promise<void> {
    const lease = new Lease(this.#connection, task.token);
    const handler = this.#handlers.get(task.type);
    this.#running.set(task.token, lease);
    const work = handler && this.#stops === 0 ? new Job(lease, task).run(handler) : lease.settle(notStarted);
    await work.catch(warnUnlessStopped);
    lease.ended = true;
    this.#running.delete(task.token);
    this.#tell({ kind: "release", lease: task.token });
    this.#changed();
  }
}

function warnUnlessStopped(error: unknown): void {
  if (!(error instanceof Stopped)) warn(`cannot settle a task: ${String(error)}`);
}
