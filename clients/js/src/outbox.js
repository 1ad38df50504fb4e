// Decisions and outcomes on their way to the server.

const KINDS = ["decisions", "outcomes"];
const BATCH_ITEMS = 500;
const BATCH_BYTES = 900_000; // under nginx's default limit
const BUFFER_BYTES = 64 * 2 ** 20;
const [EVERY, LONGEST_WAIT, HURRIED_WAIT] = [1000, 30_000, 200];

/** Items are JSON text. They leave the buffer only once the server has answered for them. */
export class Outbox {
  dropped = 0;
  #waiting = { decisions: [], outcomes: [] };
  #added = { decisions: 0, outcomes: 0 };
  #settled = { decisions: 0, outcomes: 0 };
  #bytes = 0;
  #untold = 0;
  #flushes = new Set();
  #sending = false;
  #failing = false;
  #closed = false;
  #wake = () => {};
  #post;
  #size;
  #warn;

  /** `post(kind, body)` gives a status and a text. */
  constructor(post, size, warn) {
    [this.#post, this.#size, this.#warn] = [post, size, warn];
  }

  get length() {
    return this.#waiting.decisions.length + this.#waiting.outcomes.length;
  }

  get logged() {
    return this.#added.decisions + this.#added.outcomes + this.dropped;
  }

  /** Null stands for one that could not be written as JSON. */
  add(kind, item) {
    if (item === null || this.#closed || this.length >= this.#size || this.#bytes > BUFFER_BYTES) {
      this.#drop(kind, 1);
    } else {
      this.#waiting[kind].push(item);
      this.#added[kind] += 1;
      this.#bytes += item.length;
    }
    if (!this.#sending) this.#keepSending();
    if (this.#hasBatch() && !this.#failing) this.#wake();
  }

  flush(milliseconds) {
    const wanted = { ...this.#added };
    return new Promise((resolve) => {
      const end = (sent) => (clearTimeout(timer), this.#flushes.delete(look), resolve(sent));
      const look = () => KINDS.every((kind) => this.#settled[kind] >= wanted[kind]) && !this.#untold && end(true);
      const timer = setTimeout(end, milliseconds, false);
      this.#flushes.add(look);
      look();
      this.#wake();
    });
  }

  close() {
    this.#closed = true;
    this.#wake();
  }

  #hasBatch() {
    return this.length >= Math.min(BATCH_ITEMS, this.#size / 2);
  }

  #drop(kind, count) {
    this.dropped += count;
    if (kind === "decisions") this.#untold += count;
  }

  /** It keeps no process alive. */
  #pause(milliseconds) {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, milliseconds).unref();
      this.#wake = () => resolve(clearTimeout(timer));
    });
  }

  async #keepSending() {
    this.#sending = true;
    while (!this.#closed && (this.length || this.#untold)) {
      if (!this.#flushes.size && !this.#hasBatch()) await this.#pause(EVERY);
      const due = { ...this.#added }; // an outcome must not overtake its decision
      for (const kind of KINDS) {
        while (!this.#closed && (this.#settled[kind] < due[kind] || (kind === "decisions" && this.#untold))) {
          await this.#send(kind, Math.min(due[kind] - this.#settled[kind], BATCH_ITEMS));
        }
      }
    }
    this.#sending = false;
  }

  async #send(kind, most) {
    let room = BATCH_BYTES;
    const fits = (item, at) => (room -= Buffer.byteLength(item) + 1) >= 0 || at === 0;
    const batch = this.#waiting[kind].slice(0, most).filter(fits);
    const untold = kind === "decisions" ? this.#untold : 0;
    const lost = await this.#deliver(kind, batch, untold);
    if (this.#closed) return;
    for (const item of this.#waiting[kind].splice(0, batch.length)) this.#bytes -= item.length;
    this.#settled[kind] += batch.length;
    this.#untold -= untold;
    this.#drop(kind, lost);
    for (const look of this.#flushes) look();
  }

  /** Tries the same body until it is answered for, and gives how many were refused. */
  async #deliver(kind, batch, untold) {
    const body = `{"${kind}":[${batch.join(",")}]${untold ? `,"dropped":${untold}` : ""}}`;
    for (let wait = HURRIED_WAIT; !this.#closed; wait = Math.min(wait * 2, LONGEST_WAIT)) {
      try {
        const { status, text } = await this.#post(kind, body);
        if (status === 413 && batch.length > 1) {
          const lost = await this.#deliver(kind, batch.slice(0, batch.length >> 1), untold);
          return lost + (await this.#deliver(kind, batch.slice(batch.length >> 1), 0));
        }
        const said = `the server answered ${status}: ${text.slice(0, 200)}`;
        if ([400, 413, 422].includes(status)) {
          this.#warn(`${batch.length} ${kind} were refused: ${said}`);
          return batch.length;
        }
        if (status !== 200) throw new Error(said);
        const { problems, unknown = [] } = JSON.parse(text);
        const refused = [...problems.map((one) => one.message), ...unknown.map((id) => `No decision has the id ${id}.`)];
        if (refused.length) this.#warn(`${refused.length} ${kind} were refused. ${refused[0]}`);
        this.#failing = false;
        return refused.length;
      } catch (error) {
        if (!this.#failing) this.#warn(`Cannot send ${kind}, and will keep trying: ${error.message}`);
        this.#failing = true;
        await this.#pause(this.#flushes.size ? HURRIED_WAIT : wait * (0.5 + Math.random() / 2));
      }
    }
    return 0;
  }
}
