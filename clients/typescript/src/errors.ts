/** A request failed. */
export class WeirError extends Error {
  override name = "WeirError";

  constructor(
    message: string,
    /** The HTTP status, or 0 if there was no answer. */
    readonly status = 0,
    /** How long the server asked you to wait. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** The signal did not come in time. */
export class SignalTimeout extends Error {
  override name = "SignalTimeout";
}

/** The handler must end: its task has to wait, or was told to stop. If you catch it, throw it again. */
export class Stopped extends Error {
  override name = "Stopped";
}

/** The headers of an answer: an object, or those of fetch or of node:http. */
export type AnswerHeaders = Iterable<[string, string]> | Record<string, string | string[] | number | undefined>;

/** @internal */
export function headerFields(headers: AnswerHeaders): Record<string, string> {
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined).map(([name, value]) => [name, String(value)]));
}

export interface TaskErrorOptions {
  /** The least time until the next attempt. */
  delayMs?: number;
  /** This attempt changed nothing. */
  noEffect?: boolean;
  /** The HTTP status of the dependency's last answer. */
  status?: number;
  /** The headers of that answer. */
  headers?: AnswerHeaders;
}

/** Fails the attempt like any error, but says more about the failure. */
export class TaskError extends Error {
  override name = "TaskError";
  readonly outcome: string = "failed";
  readonly details: TaskErrorOptions;

  constructor(message = "", { headers, ...details }: TaskErrorOptions = {}) {
    super(message);
    this.details = headers ? { ...details, headers: headerFields(headers) } : details;
  }
}

/** A retry cannot help, so the task is dead-lettered. */
export class Permanent extends TaskError {
  override name = "Permanent";
  override readonly outcome = "permanent";
}

/** The dependency could not answer. The task is retried, and the dependency is sent less. */
export class Unavailable extends TaskError {
  override name = "Unavailable";
  override readonly outcome = "unavailable";
}

/** The dependency asked for less. The task runs again later, and spends no attempt. */
export class Overloaded extends TaskError {
  override name = "Overloaded";
  override readonly outcome = "overloaded";
}

/** The task runs again after delayMs, and spends no attempt. */
export class Snooze extends TaskError {
  override name = "Snooze";
  override readonly outcome = "snoozed";
}
