import { AsyncLocalStorage } from "node:async_hooks";
import { inspect } from "node:util";
import type { NewTask, Receipt, State } from "./client.js";
import { type AnswerHeaders, headerFields, Permanent, SignalTimeout, Stopped, TaskError, Unavailable } from "./errors.js";
import { decode, encode, encodeLenient } from "./json.js";
import type { Lease } from "./lease.js";

/** It returns the task's result, or throws. */
export type Handler<Payload = unknown> = (job: Job<Payload>) => unknown;

/** A task that the job comes after, or a child of the job. */
export interface Relative<Result = unknown> {
  id: string;
  state: State;
  result: Result;
  error?: string;
}

/** @internal */
export interface Claimed {
  token: string;
  id: string;
  type: string;
  payload: unknown;
  queue: string;
  tenant?: string;
  attempt: number;
  effectKey: string;
}

/** The fields of the request that ends a step. */
interface Step {
  name: string;
  dependency?: string;
  headers?: AnswerHeaders;
}

const currentStep = new AsyncLocalStorage<Step>();

/** One attempt at a task, as its handler sees it. */
export class Job<Payload = unknown> {
  readonly id: string;
  readonly type: string;
  /** An integer that a number cannot hold exactly is a bigint. Nothing checks the payload against its type. */
  readonly payload: Payload;
  readonly queue: string;
  readonly tenant: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** An idempotency key that is the same on every retry. */
  readonly effectKey: string;
  /** Aborts when the handler should give up. Pass it to fetch and the like. */
  readonly stopping: AbortSignal;
  readonly #lease: Lease;
  readonly #used = new Set<string>();
  readonly #failedSteps: (Step & { error: string; unavailable: boolean })[] = [];
  /** What reportQuota was given outside the steps. */
  readonly #answer: { headers?: AnswerHeaders } = {};

  /** @internal */
  constructor(lease: Lease, task: Claimed) {
    this.id = task.id;
    this.type = task.type;
    this.payload = task.payload as Payload;
    this.queue = task.queue;
    this.tenant = task.tenant ?? "";
    this.attempt = task.attempt;
    this.effectKey = task.effectKey;
    this.stopping = lease.stopping;
    this.#lease = lease;
  }

  /** Ends the handler after a timeout, a cancel or a stop. A handler that returns has succeeded. */
  throwIfStopping(): void {
    this.stopping.throwIfAborted();
  }

  /** Adds a line to what `weir logs` shows. */
  log(line: string): void {
    this.#lease.log(String(line));
  }

  /** Says how far the attempt has got. It does no I/O, so a tight loop may call it. */
  progress(done: number, total = 0, note = ""): void {
    this.#lease.report({ done: count(done), total: count(total), note: String(note).slice(0, 1000) });
  }

  /** Passes on the headers of the dependency's answer, so that Weir learns its quotas. In a step, they are of the step's. */
  reportQuota(headers: AnswerHeaders): void {
    (currentStep.getStore() ?? this.#answer).headers = headerFields(headers);
  }

  /** Calls work with the step's effect key, unless an earlier attempt has. Returns its result as JSON gives it back. */
  async step<T>(name: string, work: (effectKey: string) => T | Promise<T>, { dependency }: { dependency?: string } = {}): Promise<T> {
    const use = this.#use("step", name);
    const begun = await this.#ask<{ done: boolean; result?: T; effectKey: string }>("steps/begin", { name, dependency });
    if (begun.done) return (begun.result ?? null) as T;
    this.throwIfStopping();
    const step: Step = { name, dependency };
    let result: T;
    try {
      result = await currentStep.run(step, work, begun.effectKey);
    } catch (error) {
      this.#used.delete(use);
      const details = error instanceof TaskError ? error.details : {};
      this.#failedSteps.push({ ...step, ...details, error: describe(error), unavailable: error instanceof Unavailable });
      throw error;
    }
    try {
      result = decode(encodeLenient(result)) as T;
      await this.#ask("steps/finish", { ...step, result });
    } catch (error) {
      if (error instanceof Stopped) throw error;
      // A retry would only repeat the work.
      throw new Permanent(`cannot store the result of step ${JSON.stringify(name)}: ${describe(error)}`);
    }
    return result;
  }

  /** Returns what saveCursor last stored, or null. */
  async loadCursor<T = unknown>(): Promise<T | null> {
    return (await this.#ask<{ cursor?: T }>("cursor", {})).cursor ?? null;
  }

  /** Stores how far the task has got, for later attempts. */
  async saveCursor(cursor: unknown): Promise<void> {
    await this.#lease.ask("cursor", { cursor: cursor ?? null }, encode);
  }

  /** Waits without a slot. The handler then runs again from its top. */
  async sleep(name: string, durationMs: number): Promise<void> {
    this.#use("sleep", name);
    await this.#ask("sleep", { name, durationMs: Math.ceil(durationMs) });
  }

  /** Returns the signal's payload. It waits as sleep does, and throws SignalTimeout after timeoutMs. */
  async awaitSignal<T = unknown>(name: string, { timeoutMs }: { timeoutMs?: number } = {}): Promise<T> {
    this.#use("signal", name);
    const answer = await this.#ask<{ timedOut: boolean; payload?: T }>("await", {
      name,
      timeoutMs: timeoutMs === undefined ? undefined : Math.max(1, Math.ceil(timeoutMs)),
    });
    if (answer.timedOut) throw new SignalTimeout(`signal ${JSON.stringify(name)} did not come in time`);
    return (answer.payload ?? null) as T;
  }

  /** Adds up to 1,000 children, all or none. A later attempt does not add them again. */
  addChildren(tasks: NewTask[]): Promise<Receipt[]> {
    return this.#lease.ask("add-children", { step: currentStep.getStore()?.name, tasks }, encode);
  }

  /** Returns the children, oldest first, once all have succeeded. It waits as sleep does. */
  async awaitChildren<Result = unknown>(): Promise<Relative<Result>[]> {
    const children = await this.#ask<Relative<Result>[]>("children", {});
    if (children.some((child) => child.state !== "succeeded")) {
      await this.#lease.settle({ outcome: "awaiting-children" });
      throw new Stopped("the task waits for its children");
    }
    return children;
  }

  /** Returns the tasks that this one comes after. */
  parents<Result = unknown>(): Promise<Relative<Result>[]> {
    return this.#ask("parents", {});
  }

  /** @internal */
  async run(handler: Handler<Payload>): Promise<void> {
    const outcome = await this.#outcomeOf(handler);
    try {
      await this.#lease.settle(outcome);
    } catch (error) {
      const kind = outcome.outcome === "succeeded" ? "permanent" : outcome.outcome;
      await this.#lease.settle({ outcome: kind, error: `cannot store the outcome: ${describe(error)}` });
    }
  }

  async #outcomeOf(handler: Handler<Payload>): Promise<{ outcome: string; [field: string]: unknown }> {
    try {
      const result = await handler(this);
      await this.#endFailedSteps();
      return { outcome: "succeeded", result, ...this.#answer };
    } catch (error) {
      if (error instanceof TaskError) return { ...(await this.#lastCall()), ...error.details, outcome: error.outcome, error: describe(error) };
      if (this.#lease.interrupted) return { outcome: "interrupted" };
      // Only the stack: the other fields of an error often hold a request with its credentials.
      if (error instanceof Error && !this.stopping.aborted && typeof error.stack === "string") this.log(error.stack);
      return { outcome: "failed", error: describe(error), ...(await this.#lastCall()) };
    }
  }

  /** Returns what a failed outcome says of the step that it follows, or else of the task's own call. */
  async #lastCall(): Promise<object> {
    const step = this.#failedSteps.pop();
    if (!step) return this.#answer;
    await this.#endFailedSteps().catch(() => {}); // the outcome matters more
    return { step: step.name, dependency: step.dependency, headers: step.headers };
  }

  // The server would take a second use for a resent request, and answer with the first result.
  #use(kind: string, name: string): string {
    const use = `${kind} ${JSON.stringify(name)}`;
    if (this.#used.has(use)) throw new Permanent(`${use} is used twice in one attempt: in a loop, put the item's id in the name`);
    this.#used.add(use);
    return use;
  }

  async #ask<T>(action: string, fields: object): Promise<T> {
    await this.#endFailedSteps();
    return this.#lease.ask(action, fields);
  }

  /** Reports the failures that the handler has caught. One that ends the attempt is reported by its outcome. */
  async #endFailedSteps(): Promise<void> {
    for (const failure of this.#failedSteps.splice(0)) await this.#lease.ask("steps/finish", failure);
  }
}

function count(n: number): number {
  return Math.min(Math.max(0, Math.trunc(Number(n)) || 0), Number.MAX_SAFE_INTEGER);
}

function describe(thrown: unknown): string {
  try {
    // The outcome already says which class it was.
    if (thrown instanceof TaskError && thrown.message) return thrown.message.slice(0, 4000);
    return (thrown instanceof Error ? String(thrown) : inspect(thrown, { depth: 0 })).slice(0, 4000) || "Error";
  } catch {
    return "an error that cannot be shown";
  }
}
