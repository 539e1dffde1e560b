import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WeirError } from "./errors.js";
import { decode } from "./json.js";

/** A function or a file is read again when the server refuses its token. */
export type Token = string | (() => string | Promise<string>) | { file: string };

export interface ConnectionOptions {
  /** The default is WEIR_URL, or else http://127.0.0.1:7411. */
  url?: string;
  /** The default is WEIR_TOKEN_FILE, or else WEIR_TOKEN. */
  token?: Token;
}

/** The server gives itself 30 s to answer. */
export const answerTimeMs = 40_000;
/** The time for a new token to reach both sides. */
const tokenDelayMs = 3000;

/** The time to wait after a request has failed so many times. */
export function pauseMs(failures: number): number {
  return Math.min(25 * 2 ** failures, 1000) * (0.5 + Math.random() / 2);
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof WeirError && statuses.includes(error.status);
}

function unanswered(error: unknown): boolean {
  return hasStatus(error, 0, 408) || (error instanceof WeirError && error.status >= 500);
}

/** Whether a worker should send the request again. It waits for a new token as it does for a server. */
export function temporary(error: unknown): boolean {
  return unanswered(error) || hasStatus(error, 401, 429);
}

/** Fills in the defaults, and checks the options. */
export function resolve(options: ConnectionOptions): Required<ConnectionOptions> {
  const { WEIR_URL, WEIR_TOKEN, WEIR_TOKEN_FILE } = process.env;
  const url = options.url || WEIR_URL || "http://127.0.0.1:7411";
  const token = options.token ?? (WEIR_TOKEN_FILE ? { file: WEIR_TOKEN_FILE } : WEIR_TOKEN);
  if (!/^https?:\/\/[^/@]+(\/|$)/.test(url) || !URL.canParse(url)) {
    throw new TypeError("the server's URL must look like http://HOST:PORT or https://HOST, with no password");
  }
  if (!token) throw new TypeError("there is no token: pass one, or set WEIR_TOKEN or WEIR_TOKEN_FILE");
  return { url, token };
}

/** Sends requests to the server. It follows no redirect, so the token goes nowhere else. */
export class Connection {
  readonly #url: URL;
  readonly #source: Token;
  #token = "";

  constructor({ url, token }: Required<ConnectionOptions>) {
    this.#url = new URL(url);
    this.#source = token;
  }

  /** Sends a request until it is answered, or has failed for retryMs. */
  async request<T>(path: string, body: string | undefined, retryMs: number, timeoutMs = answerTimeMs): Promise<T> {
    let failingSince: number | undefined, refusedSince: number | undefined;
    for (let failures = 1; ; failures++) {
      try {
        return await this.send<T>(path, body, timeoutMs);
      } catch (error) {
        const now = performance.now();
        failingSince ??= now;
        if (hasStatus(error, 401) && typeof this.#source !== "string") {
          refusedSince ??= now;
          if (now - refusedSince >= tokenDelayMs) throw error;
        } else if (!unanswered(error) || now - failingSince >= retryMs) {
          throw error;
        }
      }
      await sleep(pauseMs(failures));
    }
  }

  /** Sends one POST, or one GET if there is no body. */
  async send<T>(path: string, body: string | undefined, timeoutMs = answerTimeMs): Promise<T> {
    const token = (this.#token ||= await this.#readToken());
    let response: http.IncomingMessage, data: string;
    try {
      response = await this.#exchange(path, body, token, timeoutMs);
      data = await text(response);
    } catch (error) {
      throw new WeirError(`no answer from ${this.#url.host}: ${String(error)}`);
    }
    const status = response.statusCode ?? 0;
    if (status === 204) return undefined as T;
    let detail = `the answer of ${this.#url.host} is not Weir's: check the URL`;
    try {
      const answer = decode(data);
      if (status < 300) return answer as T;
      detail = (answer as { detail?: string }).detail ?? detail;
    } catch {
      // It is not JSON, so it came from something else.
    }
    if (status === 401) this.#token = "";
    throw new WeirError(`HTTP ${status}: ${detail}`.replaceAll(token, "***"), status, Number(response.headers["retry-after"]) * 1000 || undefined);
  }

  // Not fetch, which takes the id ".." for the parent path however it is encoded.
  #exchange(path: string, body: string | undefined, token: string, timeout: number): Promise<http.IncomingMessage> {
    return new Promise((answered, failed) => {
      const request = (this.#url.protocol === "https:" ? https : http).request(this.#url, {
        method: body === undefined ? "GET" : "POST",
        path: `${this.#url.pathname.replace(/\/$/, "")}/v1/${path}`,
        headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        timeout,
      });
      request.on("response", answered).on("error", failed);
      request.on("timeout", () => request.destroy(new Error("timed out")));
      request.end(body);
    });
  }

  /** Returns the first token of the source, which may be a list as the server reads it. */
  async #readToken(): Promise<string> {
    const source = this.#source;
    let token: string;
    try {
      const list = typeof source === "object" ? readFileSync(source.file, "utf8").replace(/^\uFEFF/, "").replace(/(^|[ \t])#.*/gm, "") : typeof source === "function" ? await source() : source;
      token = list.trim().replace(/[,\r\n].*/s, "").trim();
    } catch (error) {
      throw new WeirError(`cannot read the token: ${String(error)}`, 401);
    }
    if (!/^[ -~]+$/.test(token)) throw new WeirError("the token is empty, or has a character that is not printable ASCII", 401);
    return token;
  }
}
