export { Client, type ClientOptions, type NewTask, type Receipt, type State, type Task, type TaskOptions } from "./client.js";
export type { ConnectionOptions, Token } from "./connection.js";
export type { AnswerHeaders } from "./errors.js";
export { Overloaded, Permanent, SignalTimeout, Snooze, Stopped, TaskError, type TaskErrorOptions, Unavailable, WeirError } from "./errors.js";
export type { Handler, Job, Relative } from "./job.js";
export { Worker, type WorkerOptions } from "./worker.js";
