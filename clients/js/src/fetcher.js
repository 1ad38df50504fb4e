// Keeping a copy of a channel's file fresh.

import { Rules } from "./rules.js";
import { later, mayFetch, outliveResponse, runtime } from "./runtime.js";
import { described } from "./server.js";

const RETRY_SECONDS = 5; // between fetches, while there is no file at all
const LONGEST_SECONDS = 86_400; // a timer cannot wait for a month

export class Fetcher {
  #etag = null;
  #due = 0;
  #begun = 0;
  #applied = 0;
  #failing = false;
  #stopped = false;
  #server;
  #options;
  #timer;

  constructor(server, options, rules) {
    [this.#server, this.#options, this.rules] = [server, options, rules];
  }

  async keepFetching() {
    await this.fetch();
    if (!this.#stopped) this.#timer = later(this.#interval(), () => this.keepFetching());
  }

  /** A request may be cancelled in mid-fetch, so none waits for another's. With no file yet, each makes its own. */
  fetchIfDue({ waiting = false } = {}) {
    const due = Date.now() >= this.#due || (waiting && !this.rules && !this.#failing);
    if (!due || this.#stopped || !mayFetch()) return;
    this.#due = Date.now() + this.#server.timeout * 1000;
    const fetched = this.fetch();
    outliveResponse(fetched);
    return fetched;
  }

  stop() {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  /** Resolves to whether the server gave its current file. */
  async fetch() {
    let fetched = true;
    try {
      await this.#fetch(++this.#begun);
    } catch (error) {
      const instead = this.rules ? "The last good file stays in use" : "Every row will be escalated";
      if (!this.#failing) runtime.warn(`Cannot refresh thresholds.json: ${error.message}. ${instead}.`);
      fetched = false;
    }
    [this.#failing, this.#due] = [!fetched, Date.now() + this.#interval() * 1000];
    return fetched;
  }

  #interval() {
    return Math.min(this.#options.refresh, this.rules ? LONGEST_SECONDS : RETRY_SECONDS);
  }

  async #fetch(number) {
    const [held, etag, { channel, path }] = [this.rules, this.#etag, this.#options];
    const unless = etag ? { "if-none-match": etag } : {};
    const response = await this.#server.request(`thresholds.json?${new URLSearchParams({ channel })}`, unless);
    const unchanged = response.status === 304 && held;
    if (!unchanged && response.status !== 200) throw new Error(described(response));
    if (number < this.#applied) return; // a later fetch has been answered already
    const revision = Number(response.headers.get("jevboard-revision")) || null;
    const same = unchanged && (revision === null || revision === held.revision);
    this.rules = same ? held : new Rules(unchanged ? held.content : response.content, revision);
    [this.#applied, this.#etag] = [number, unchanged ? etag : response.headers.get("etag")];
    if (path && !same) {
      const warn = (error) => runtime.warn(`thresholds.json is in use, but cannot be cached: ${error.message}`);
      await runtime.disk.save(path, this.rules).catch(warn);
    }
  }
}
