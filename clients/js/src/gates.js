// Apply the gates that a Jevboard serves to Jev's replies, and log the decisions. index.d.ts describes each name.

import { Fetcher } from "./fetcher.js";
import { isObject } from "./ordered.js";
import { Outbox } from "./outbox.js";
import { forAPause, forAnotherModel } from "./rules.js";
import { runtime } from "./runtime.js";
import { asJevSendsIt, dependOnOrder, forAiSdk, inMeasuredOrder } from "./sdks.js";
import { Server } from "./server.js";
import { asItsValue, fieldIn, withFields } from "./values.js";

const MOST_WARNINGS = 100;
const NO_SERVER = Symbol();
const REORDERED =
  "Some options have numbers for names, and @typesafe-ai/sdk 0.7 would send them in another order than was measured. " +
  "If you use it, make it with new TypeSafeClient(gates.sdkOptions).";

export class Gates {
  #file = null;
  #fetcher = null;
  #outbox = null;
  #warnedOf = new Set();
  #warnedOfMeta = false;
  #orderIsSeenTo = false;
  #firstFetch;
  #options;

  constructor(url, options = {}) {
    const { project, token, channel = "production", refresh = 60, timeout = 5, buffer = 10_000 } = options;
    const { onModelChange = "escalate", cache } = options;
    if (!["warn", "escalate"].includes(onModelChange)) throw new TypeError('onModelChange is "warn" or "escalate".');
    const path = cache && runtime.disk?.pathOf(cache);
    this.#options = { channel, timeout, onModelChange };
    try {
      if (path) this.#file = runtime.disk.load(path);
    } catch {
      // A service's first start has no cache.
    }
    if (url === NO_SERVER) {
      if (!this.#file) runtime.warn(`${cache} is no thresholds file, so every row will be escalated.`);
      return;
    }

    const server = new Server(url, project, token, timeout);
    if (!(refresh > 0 && timeout > 0 && buffer > 0)) throw new TypeError("refresh, timeout and buffer must be above 0.");
    this.#fetcher = new Fetcher(server, { channel, refresh, path: runtime.isEdge ? null : path }, this.#file);
    this.#outbox = new Outbox(server, channel, buffer);
    if (runtime.hasTimers) this.#firstFetch = this.#fetcher.keepFetching();
    else if (!runtime.isEdge) this.#fetcher.fetchIfDue(); // an edge worker may not fetch outside a request

    // Flushing makes Node ask again, so it flushes only if more has been logged since.
    let flushedAt = 0;
    const atExit = async () => {
      if (flushedAt === this.#outbox.logged) return;
      flushedAt = this.#outbox.logged;
      if (!(await this.flush())) this.#outbox.warnOfUnsent();
    };
    if (!runtime.isEdge) runtime.atExit.set(this, atExit);
  }

  static fromFile(path, { onModelChange } = {}) {
    return new Gates(NO_SERVER, { cache: path, onModelChange });
  }

  get ready() {
    return Promise.resolve(this.#firstFetch ?? this.#fetcher?.fetchIfDue({ waiting: true })).then(() => this);
  }

  get model() {
    return this.#rules()?.model;
  }

  get questions() {
    const definitions = this.#rules()?.definitions ?? {};
    if (!this.#orderIsSeenTo && Object.keys(definitions).length) {
      this.#orderIsSeenTo = true;
      if (dependOnOrder(definitions)) runtime.warn(REORDERED);
    }
    return definitions;
  }

  get aiSdkQuestions() {
    return forAiSdk(this.#rules()?.definitions ?? {});
  }

  get sdkOptions() {
    this.#orderIsSeenTo = true;
    const send = (url, init) => {
      const measured = this.questions;
      const restores = typeof init?.body === "string" && dependOnOrder(measured);
      return fetch(url, restores ? { ...init, body: inMeasuredOrder(init.body, measured) } : init);
    };
    return { fetch: send, compression: false };
  }

  get revision() {
    return this.#rules()?.revision ?? null;
  }

  get dropped() {
    return this.#outbox?.dropped ?? 0;
  }

  async refreshNow() {
    return this.#fetcher?.fetch() ?? false;
  }

  decide(given, details) {
    const [rules, reply] = [this.#rules(), isObject(given) ? asJevSendsIt(given) : {}];
    if (!rules) return { act: false, reason: "no_thresholds", revision: null, answers: {}, questions: {}, reply, meta: null };
    const meta = isObject(details?.meta) ? details.meta : details; // a row's own meta may have a text of that name
    if (meta == null && rules.field !== null && !this.#warnedOfMeta) {
      this.#warnedOfMeta = true;
      runtime.warn(`The gates go by meta.${rules.field}, so a row escalates unless decide() is given its meta.`);
    }
    const decision = rules.decide(reply, rules.field === null ? null : fieldIn(meta, rules.field));
    if (rules.paused) return forAPause(decision);
    if (!rules.isAnotherModel(reply.model)) return decision;
    if (!this.#warnedOf.has(reply.model) && this.#warnedOf.size < MOST_WARNINGS) {
      this.#warnedOf.add(reply.model);
      runtime.warn(`${reply.model.slice(0, 100)} answered, but the gates were measured on ${rules.versions.join(", ")}.`);
    }
    return this.#options.onModelChange === "escalate" ? forAnotherModel(decision) : decision;
  }

  log(decision, details) {
    const id = String(details?.id ?? runtime.randomUUID());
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
        paused: decision.reason === "paused" || undefined,
        state: details?.state ?? undefined,
        meta: withFields(details?.meta, decision.meta) ?? undefined,
      };
    });
    return id;
  }

  outcome(id, labels) {
    this.#add("outcomes", () => ({ id: String(id), labels }));
  }

  async flush(timeout = this.#options.timeout) {
    return this.#outbox?.flush(timeout) ?? true;
  }

  async close() {
    runtime.atExit.delete(this);
    this.#fetcher?.stop();
    await this.flush();
    this.#outbox?.close();
  }

  /** Gives the file in use. Where no timer runs, this also starts a fetch that is due, and does not wait for it. */
  #rules() {
    if (!this.#fetcher) return this.#file;
    if (!runtime.hasTimers) this.#fetcher.fetchIfDue();
    return this.#fetcher.rules;
  }

  /** It is written at once, so that a state which changes later is sent as it was. */
  #add(kind, record) {
    if (!this.#outbox) return;
    let item;
    try {
      item = JSON.stringify(record(), asItsValue);
    } catch {
      item = null;
    }
    this.#outbox.add(kind, item);
  }
}
