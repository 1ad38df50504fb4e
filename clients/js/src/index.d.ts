/** The first that applies is given. Only `confident` acts. */
export type Reason =
  | "no_thresholds"
  | "paused"
  | "model_changed"
  | "unanswered"
  | "no_gate"
  | "always_escalate"
  | "below_gate"
  | "confident";

export interface QuestionDecision {
  act: boolean;
  reason: Reason;
  confidence: number | null;
  /** The strictest precision whose cut-point a Noul's P(yes) reaches. */
  yesAt: number | null;
}

/** Act on `answers` if `act`, and otherwise give the row to a person. */
export interface Decision {
  act: boolean;
  reason: Reason;
  revision: number | null;
  /** By question id: a Choice's option, a Score's level as it was written, or a Noul's true or false. */
  answers: Record<string, unknown>;
  questions: Record<string, QuestionDecision>;
  /** What was decided on. */
  reply: object;
  /** The meta field that gave the row its group, if the gates go by one. `log` sends it. */
  meta: Record<string, unknown> | null;
}

export interface FileOptions {
  /** What to do when another version answers than the gates were measured on. The default is `escalate`. */
  onModelChange?: "warn" | "escalate";
}

export interface Options extends FileOptions {
  project: string;
  token: string;
  /** The default is `production`. */
  channel?: string;
  /** Seconds between fetches. The default is 60. */
  refresh?: number;
  /** Where to keep the last good file. An edge worker keeps none. */
  cache?: string | URL;
  /** Seconds for a request, and for `flush`. The default is 5. */
  timeout?: number;
  /** How many decisions and outcomes may wait to be sent. The default is 10,000. */
  buffer?: number;
}

export interface Details {
  state?: unknown;
  meta?: Record<string, unknown>;
  /** The default is a random one. */
  id?: string | number;
  /** What you did, if that is not what the decision says. */
  acted?: boolean;
}

/** The file that a channel serves, kept fresh in the background, or on use where no timer runs. Only a wrong argument throws. */
export class Gates {
  /** It starts from `cache` at once. Await `ready` for its first fetch. */
  constructor(url: string | URL, options: Options);
  /** Reads the file once. There is no server, so `log` and `outcome` do nothing. */
  static fromFile(path: string | URL, options?: FileOptions): Gates;

  /**
   * Resolves when the first fetch has ended, well or not, within `timeout`. In an edge worker or a serverless function,
   * await it in each request: there it also makes any fetch that is due.
   */
  readonly ready: Promise<Gates>;
  /** The name to ask for, once there is a file: the measured version, where the connection takes that name. */
  readonly model: string | undefined;
  /**
   * The wording that was measured, ready to send to Jev. Options such as "10" and "2" keep their order through
   * JSON.stringify, unless you copy the object that holds them.
   */
  readonly questions: Record<string, any>;
  /** The same wording, as `experimental_decide` in Vercel's AI SDK takes it. */
  readonly aiSdkQuestions: Record<string, any>;
  /** Options for `new TypeSafeClient`, which would otherwise reorder options such as "10" and "2". */
  readonly sdkOptions: { fetch: (url: any, init?: any) => Promise<any>; compression: false };
  readonly revision: number | null;
  /** Decisions and outcomes that were lost: to a full buffer, or because the server refused them. */
  readonly dropped: number;

  /** Fetches the channel's file, and resolves to whether the server gave it. Otherwise the last one stays. */
  refreshNow(): Promise<boolean>;
  /**
   * `reply` is Jev's parsed JSON, or the result of the official SDK or of the AI SDK. Anything else does not act.
   * Gates for each value of a meta field need the row's meta, as `{ meta }` or by itself. A row without that field does not act.
   */
  decide(reply: unknown, details?: Pick<Details, "meta"> | Record<string, unknown>): Decision;
  /** Sends a decision in the background, and gives its id. */
  log(decision: Decision, details?: Details): string;
  /** Sends, in the background, the right answers of a decision that was logged. */
  outcome(id: string | number, labels: Record<string, unknown>): void;
  /** Resolves when all that was logged so far has been sent, or to false after `timeout` seconds. */
  flush(timeout?: number): Promise<boolean>;
  /** Flushes, and stops the background work. */
  close(): Promise<void>;
}
