// Decisions and outcomes on their way to the server.

import { later, outliveResponse, runtime } from "./runtime.js";
import { described, textOf } from "./server.js";

const BATCH_ITEMS = 500;
const BATCH_BYTES = 900_000; // under nginx's default limit
const BUFFER_BYTES = 64 * 2 ** 20;
const [EVERY, LONGEST_WAIT, HURRIED_WAIT] = [1, 30, 0.2]; // seconds

const encoder = new TextEncoder();

/**
 * Items are JSON text. They wait, are sealed into batches, and leave only once the server has answered for them.
 *
 * An edge worker may cancel a request at any await. So a sender holds a batch only until its `heldUntil`, after which
 * another takes it over, and no sender waits for a promise of another's.
 */
export class Outbox {
  dropped = 0;
  logged = 0;
  #waiting = { decisions: [], outcomes: [] };
  #batches = [];
  #length = 0;
  #bytes = 0;
  #untold = 0;
  #failures = 0;
  #retryAt = 0;
  #closed = false;
  #warnedOf = new Set();
  #timer = null;
  #server;
  #paths;
  #size;

  constructor(server, channel, size) {
    [this.#server, this.#size] = [server, size];
    // A batch may hold only a count of losses, so its address says whose they are.
    this.#paths = { decisions: `decisions?${new URLSearchParams({ channel })}`, outcomes: "outcomes" };
  }

  /** Null stands for one that could not be written as JSON. */
  add(kind, item) {
    this.logged += 1;
    const full = this.#length >= this.#size || this.#bytes > BUFFER_BYTES;
    const why = this.#closed ? "the client is closed" : full ? "the buffer is full" : item === null && "it is no JSON";
    if (why) {
      this.#drop(kind, 1);
      const message = `Something that was logged is lost, since ${why}. gates.dropped counts such losses.`;
      if (!this.#warnedOf.has(why)) runtime.warn(message);
      this.#warnedOf.add(why);
    } else {
      this.#waiting[kind].push(item);
      this.#length += 1;
      this.#bytes += item.length;
    }
    if (runtime.hasTimers) this.#schedule(this.#length === Math.min(BATCH_ITEMS, Math.ceil(this.#size / 2)));
    else if (Date.now() >= this.#retryAt) outliveResponse(Promise.resolve().then(() => this.#send()));
  }

  async flush(seconds) {
    this.#seal();
    const [wanted, deadline] = [[...this.#batches], Date.now() + seconds * 1000];
    const sent = () => wanted.every((batch) => !batch.items.length && !batch.untold);
    while (!sent() && !this.#closed && Date.now() < deadline) {
      const done = await within(deadline - Date.now(), this.#send());
      const pause = this.#failures ? HURRIED_WAIT * 1000 : 10;
      if (done && !sent()) await within(Math.min(pause, deadline - Date.now()), new Promise(() => {}));
    }
    return sent();
  }

  close() {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.warnOfUnsent();
  }

  warnOfUnsent() {
    if (this.#length) runtime.warn(`${this.#length} decisions and outcomes could not be sent before the end, and are lost.`);
  }

  #drop(kind, count) {
    this.dropped += count;
    if (kind === "decisions") this.#untold += count;
  }

  #schedule(atOnce) {
    if (this.#closed || (this.#timer && !(atOnce && !this.#failures))) return;
    clearTimeout(this.#timer);
    const timer = later(this.#failures ? (this.#retryAt - Date.now()) / 1000 : atOnce ? 0 : EVERY, async () => {
      await this.#send();
      if (this.#timer !== timer) return;
      this.#timer = null;
      if (this.#length || this.#untold || this.#batches.length) this.#schedule(false);
    });
    this.#timer = timer;
  }

  #seal() {
    for (const [kind, waiting] of Object.entries(this.#waiting)) {
      while (waiting.length || (kind === "decisions" && this.#untold)) {
        let [count, room] = [0, BATCH_BYTES];
        for (const item of waiting.slice(0, BATCH_ITEMS)) {
          room -= encoder.encode(item).length + 1;
          if (room < 0) break;
          count += 1;
        }
        const untold = kind === "decisions" ? this.#untold : 0;
        this.#untold -= untold;
        this.#batches.push({ kind, items: waiting.splice(0, count || 1), untold, most: BATCH_ITEMS, heldUntil: 0 });
      }
    }
  }

  /** An outcome must not overtake its decision, which another sender may be holding. */
  #next() {
    const free = () => this.#batches.findIndex((batch) => batch.heldUntil <= Date.now());
    if (free() < 0) this.#seal();
    const [at, decisionsAt] = [free(), this.#batches.findIndex((batch) => batch.kind === "decisions")];
    const overtakes = this.#batches[at]?.kind === "outcomes" && decisionsAt >= 0 && decisionsAt < at;
    return overtakes ? undefined : this.#batches[at];
  }

  /** Sends until nothing is left for it, or the server fails. A batch is tried again with the same body. */
  async #send() {
    for (let batch; !this.#closed && (batch = this.#next()); ) {
      const held = (batch.heldUntil = Date.now() + this.#server.timeout * 1000 + 100);
      const items = batch.items.slice(0, batch.most);
      try {
        const refused = await this.#deliver(batch, items);
        this.#failures = this.#retryAt = 0;
        if (batch.heldUntil !== held) continue; // it was taken over while this process was frozen
        if (refused === null) batch.most = items.length >> 1;
        else this.#settle(batch, items, refused);
      } catch (error) {
        if (!this.#failures) runtime.warn(`Cannot send ${batch.kind}, and will keep trying: ${error.message}`);
        const wait = Math.min(HURRIED_WAIT * 2 ** this.#failures++, LONGEST_WAIT);
        this.#retryAt = Date.now() + wait * (500 + Math.random() * 500);
        break;
      } finally {
        if (batch.heldUntil === held) batch.heldUntil = 0;
      }
    }
    return true;
  }

  #settle(batch, items, refused) {
    for (const item of batch.items.splice(0, items.length)) this.#bytes -= item.length;
    this.#length -= items.length;
    batch.untold = 0;
    if (!batch.items.length) this.#batches.splice(this.#batches.indexOf(batch), 1);
    this.#drop(batch.kind, refused);
  }

  /** Gives how many of the items were refused, or null if they are too many for one request. */
  async #deliver({ kind, untold }, items) {
    const body = `{"${kind}":[${items.join(",")}]${untold ? `,"dropped":${untold}` : ""}}`;
    const response = await this.#server.request(this.#paths[kind], { "content-type": "application/json" }, body);
    if (response.status === 413 && items.length > 1) return null;
    if ([400, 413, 422].includes(response.status)) {
      runtime.warn(`${items.length} ${kind} were refused: ${described(response)}`);
      return items.length;
    }
    if (response.status !== 200) throw new Error(described(response));
    const { problems, unknown = [] } = JSON.parse(textOf(response.content));
    const refused = [...problems.map((one) => one.message), ...unknown.map((id) => `No decision has the id ${id}.`)];
    if (refused.length) runtime.warn(`${refused.length} ${kind} were refused. ${refused[0]}`);
    return refused.length;
  }
}

/** Resolves as `work` does, or to false after that long. */
function within(milliseconds, work) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds, false);
    work.then((result) => (clearTimeout(timer), resolve(result)));
  });
}
