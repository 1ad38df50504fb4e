// Apply the gates that a Jevboard serves to Jev's replies, and log the decisions. index.d.ts describes each name.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as cached from "./cache.js";
import { isObject } from "./ordered.js";
import { Outbox } from "./outbox.js";
import { forAnotherModel, Rules } from "./rules.js";

const RETRY_SECONDS = 5; // between fetches, while there is no file at all
const MOST_WARNINGS = 100;
const NO_SERVER = Symbol();

// What each does at exit. Flushing makes Node ask again, so it flushes only if more has been logged since.
const connected = new Map();
process.on("beforeExit", () => connected.forEach((atExit) => atExit()));

const warn = (message) => process.emitWarning(message, "JevboardWarning");

export class Gates {
  #rules = null;
  #outbox = null;
  #etag = null;
  #failing = false;
  #warnedOf = new Set();
  #options;
  #timer;

  constructor(url, options = {}) {
    const { project, token, channel = "production", refresh = 60, timeout = 5, buffer = 10_000 } = options;
    const { onModelChange = "warn", cache } = options;
    if (!["warn", "escalate"].includes(onModelChange)) throw new TypeError('onModelChange is "warn" or "escalate".');
    const path = cache && resolve(cache instanceof URL ? fileURLToPath(cache) : cache);
    this.#options = { channel, refresh, timeout, onModelChange, path };
    try {
      if (path) this.#rules = cached.load(path);
    } catch {
      if (url === NO_SERVER) warn(`${path} is no thresholds file, so every row will be escalated.`);
    }
    this.ready = Promise.resolve(this);
    if (url === NO_SERVER) return;

    if (!/^https?:\/\//i.test(url)) throw new TypeError("The url is the Jevboard's, such as https://jevboard.example.");
    if (typeof project !== "string" || !/^[!-~]+$/.test(token?.trim() ?? "")) {
      throw new TypeError("Give the project's slug and a token.");
    }
    if (!(refresh > 0 && timeout > 0 && buffer > 0)) throw new TypeError("refresh, timeout and buffer must be above 0.");
    this.#options.base = `${String(url).replace(/\/+$/, "")}/api/v1/projects/${encodeURIComponent(project)}/`;
    this.#options.token = token.trim();
    this.#outbox = new Outbox((kind, body) => this.#post(kind, body), buffer, warn);
    let flushedAt = 0;
    connected.set(this, () => flushedAt < this.#outbox.logged && ((flushedAt = this.#outbox.logged), this.flush()));
    this.ready = this.#keepFetching().then(() => this);
  }

  static fromFile(path, { onModelChange } = {}) {
    return new Gates(NO_SERVER, { cache: path, onModelChange });
  }

  get model() {
    return this.#rules?.model;
  }

  get questions() {
    return this.#rules?.definitions ?? {};
  }

  get revision() {
    return this.#rules?.revision ?? null;
  }

  get dropped() {
    return this.#outbox?.dropped ?? 0;
  }

  decide(given) {
    const [rules, reply] = [this.#rules, isObject(given) ? given : {}];
    if (!rules) return { act: false, reason: "no_thresholds", revision: null, answers: {}, questions: {}, reply };
    const decision = rules.decide(reply);
    if (!rules.isAnotherModel(reply.model)) return decision;
    if (!this.#warnedOf.has(reply.model) && this.#warnedOf.size < MOST_WARNINGS) {
      this.#warnedOf.add(reply.model);
      warn(`${reply.model.slice(0, 100)} answered, but the gates were measured on ${rules.versions.join(", ")}.`);
    }
    return this.#options.onModelChange === "escalate" ? forAnotherModel(decision) : decision;
  }

  log(decision, details) {
    const id = String(details?.id ?? randomUUID());
    this.#add("decisions", () => {
      const { answers, model } = decision.reply;
      return {
        id,
        answers: isObject(answers) ? answers : {},
        model: typeof model === "string" ? model : undefined,
        at: new Date(),
        revision: decision.revision ?? undefined,
        channel: this.#options.channel,
        acted: Boolean(details?.acted ?? decision.act),
        state: details?.state ?? undefined,
        meta: details?.meta ?? undefined,
      };
    });
    return id;
  }

  outcome(id, labels) {
    this.#add("outcomes", () => ({ id: String(id), labels }));
  }

  async flush(timeout = this.#options.timeout) {
    return this.#outbox?.flush(timeout * 1000) ?? true;
  }

  async close() {
    if (!connected.delete(this)) return;
    clearTimeout(this.#timer);
    await this.flush();
    this.#outbox.close();
  }

  /** It is written at once, so that a state which changes later is sent as it was. */
  #add(kind, record) {
    if (!this.#outbox) return;
    let item;
    try {
      item = JSON.stringify(record(), (_, value) => (typeof value === "bigint" ? String(value) : value));
    } catch {
      item = null;
    }
    this.#outbox.add(kind, item);
  }

  /** fetch itself keeps the token from following a redirect to another origin. */
  #request(path, { headers, ...rest }) {
    const { base, token, timeout } = this.#options;
    const signal = AbortSignal.timeout(Math.ceil(timeout * 1000));
    return fetch(base + path, { ...rest, signal, headers: { ...headers, authorization: `Bearer ${token}` } });
  }

  /** A redirect is not followed: it would arrive as a GET. */
  async #post(kind, body) {
    const headers = { "content-type": "application/json" };
    const response = await this.#request(kind, { method: "POST", redirect: "manual", headers, body });
    return { status: response.status, text: await response.text() };
  }

  async #keepFetching() {
    try {
      await this.#fetch();
      this.#failing = false;
    } catch (error) {
      const instead = this.#rules ? "The last good file stays in use" : "Every row will be escalated";
      if (!this.#failing) warn(`Cannot refresh thresholds.json: ${error.message}. ${instead}.`);
      this.#failing = true;
    }
    const { refresh } = this.#options;
    const seconds = Math.min(refresh, this.#rules ? 86_400 : RETRY_SECONDS);
    if (connected.has(this)) this.#timer = setTimeout(() => this.#keepFetching(), seconds * 1000).unref();
  }

  async #fetch() {
    const [held, { channel, path }] = [this.#rules, this.#options];
    const headers = this.#etag ? { "if-none-match": this.#etag } : {};
    const response = await this.#request(`thresholds.json?${new URLSearchParams({ channel })}`, { headers });
    const content = Buffer.from(await response.arrayBuffer());
    const revision = Number(response.headers.get("jevboard-revision")) || null;
    if (response.status === 304 && held) {
      if (revision === null || revision === held.revision) return;
      this.#rules = new Rules(held.content, revision);
    } else if (response.status === 200) {
      this.#rules = new Rules(content, revision);
      this.#etag = response.headers.get("etag");
    } else {
      throw new Error(`the server answered ${response.status}: ${content.toString("utf8", 0, 200)}`);
    }
    if (path) await cached.save(path, this.#rules);
  }
}
