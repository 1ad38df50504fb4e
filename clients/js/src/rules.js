// A thresholds.json, made ready to be applied to replies.

import { isShare, levelNamed, nameOf, readerFor } from "./answers.js";
import { isObject, parseInOrder } from "./ordered.js";
import { runtime } from "./runtime.js";
import { groupName } from "./values.js";

const POLICY_KEYS = ["escalate", "questions", "composite", "paused", "gated", "by", "groups", "missed"];

export class Rules {
  #questions;
  #composite;
  #hasGate;
  #gated;
  #by;
  #groups;
  #requested;
  #numbers;
  #lastModel = { name: null, isAnother: false };

  /** Throws for anything but a sound file. `revision` overrides the number inside it. */
  constructor(content, revision) {
    const file = parseInOrder(new TextDecoder("utf-8", { fatal: true }).decode(content));
    if (file?.version !== 1 || typeof file.model !== "string" || !isObject(file.questions)) {
      throw new Error("it is not a thresholds file of version 1");
    }
    const { policy = {}, provenance = {}, definitions = {}, yesAt = {} } = file;
    const gates = new Map([...Object.entries(file.questions), ...Object.entries(policy.questions ?? {})]);
    const [defined, cuts, listed] = [definitions, yesAt, policy.escalate ?? {}].map((o) => new Map(Object.entries(o)));
    let composite = policy.composite ?? file.composite;
    this.content = content;
    this.paused = "paused" in policy && policy.paused !== false;
    this.#requested = file.model;
    this.model = provenance.pinnedModel ?? file.model;
    this.definitions = definitions;
    this.ownRevision = provenance.revision ?? null;
    this.revision = revision ?? this.ownRevision;
    this.versions = [...(provenance.answeredBy ?? [])];
    if (!this.versions.length && /\d\.\d/.test(file.model)) this.versions = [file.model];
    this.#numbers = this.versions.map(versionNumber).filter(Boolean);

    const kinds = new Map((composite ? composite.questions : []).map((id) => [id, null]));
    for (const id of cuts.keys()) kinds.set(id, "noul");
    for (const [id, { type }] of [...gates, ...defined]) kinds.set(id, type);
    const gated = [...kinds.keys()].filter((id) => kinds.get(id) !== "noul");
    [this.#gated, this.#by] = [policy.gated ?? [], policy.by ?? null];
    this.#groups = groupThresholds(policy, kinds, defined);
    this.field = this.#by?.startsWith("meta.") ? this.#by.slice("meta.".length) : null;
    const row = policy.gated ?? (composite ? composite.questions : gated.length ? gated : [...kinds.keys()]);
    const unknown = Object.keys(policy).filter((key) => !POLICY_KEYS.includes(key));
    if (unknown.length) {
      runtime.warn(`Every row will be escalated: the file's policy has ${unknown.join(", ")}. Upgrade this client.`);
      gates.clear();
      cuts.clear();
      this.#groups.clear();
      composite = undefined;
    }
    this.#composite = composite ? share(composite.threshold) : null;
    this.#hasGate = row.length > 0 && (Boolean(composite) || (gated.length <= 1 && row.every((id) => gates.has(id))));
    this.#questions = [...kinds].map(([id, kind]) => ({
      id,
      read: readerFor(kind, defined.get(id), (provenance.topProbability ?? []).includes(id)),
      threshold: gates.has(id) ? share(gates.get(id).threshold) : null,
      escalated: new Set((listed.get(id) ?? []).map((label) => levelNamed(nameOf(label), defined.get(id)))),
      cuts: (cuts.get(id) ?? [])
        .map((cut) => ({ target: share(cut.target), threshold: share(cut.threshold) }))
        .sort((a, b) => b.target - a.target),
      leads: row.includes(id),
    }));
  }

  /** A reply that names no version, or only echoes the requested name, shows no change. */
  isAnotherModel(name) {
    if (typeof name !== "string" || name === this.#requested || !this.#numbers.length) return false;
    if (name !== this.#lastModel.name) {
      const number = versionNumber(name);
      this.#lastModel = { name, isAnother: number !== "" && !this.#numbers.includes(number) };
    }
    return this.#lastModel.isAnother;
  }

  /** Applies the gates to a reply. `value` is that of the row's meta `field`. */
  decide(reply, value = null) {
    const given = isObject(reply.answers) ? reply.answers : {};
    const [answers, questions] = [{}, {}];
    let [unanswered, listed, below] = [false, false, false];
    let [group, least, hasGate] = [null, 1, this.#hasGate];
    for (const { id, read, threshold, escalated, cuts, leads } of this.#questions) {
      const reading = isObject(given[id]) ? read(given[id]) : null;
      if (reading === null) {
        questions[id] = { act: false, reason: "unanswered", confidence: null, yesAt: null };
        unanswered ||= leads;
        continue;
      }
      const { label, name, confidence, yes } = reading;
      const reason = threshold === null ? "no_gate" : reasonAt(escalated.has(name), confidence < threshold);
      const yesAt = cuts.find((cut) => yes >= cut.threshold)?.target ?? null;
      answers[id] = label;
      questions[id] = { act: reason === "confident", reason, confidence, yesAt };
      listed ||= leads && escalated.has(name);
      below ||= leads && confidence < (this.#composite ?? threshold);
      if (leads && confidence < least) least = confidence;
      if (id === this.#by) group = name;
    }
    if (this.#gated.length) {
      const threshold = this.#groups.get(this.field === null ? group : groupName(value));
      hasGate = threshold !== undefined;
      below = least < threshold;
    }
    const reason = unanswered ? "unanswered" : hasGate ? reasonAt(listed, below) : "no_gate";
    const act = reason === "confident";
    for (const id of this.#gated) {
      questions[id].act = act;
      questions[id].reason = reason;
    }
    const meta = value === null ? null : { [this.field]: value };
    return { act, reason, revision: this.revision, answers, questions, reply, meta };
  }
}

/** Reads each group's threshold, by its values. Without `by`, the one for all rows is under null. */
function groupThresholds(policy, kinds, defined) {
  if (!["gated", "by", "groups", "missed"].some((key) => key in policy)) return new Map();
  if (!policy.gated?.length || !policy.gated.every((id) => kinds.has(id))) {
    throw new Error("its policy gates no question, or one that it does not define");
  }
  const named = (value) => levelNamed(value, defined.get(policy.by));
  const valuesOf = (group) => ("by" in policy ? group.values.filter((value) => value !== null).map(named) : [null]);
  const groups = policy.groups.filter((group) => "threshold" in group);
  return new Map(groups.flatMap((group) => valuesOf(group).map((value) => [value, share(group.threshold)])));
}

export function forAnotherModel(decision) {
  for (const each of [decision, ...Object.values(decision.questions)]) {
    Object.assign(each, { act: false, reason: "model_changed" });
  }
  return decision;
}

export function forAPause(decision) {
  for (const each of Object.values(decision.questions)) Object.assign(each, { act: false, reason: "paused", yesAt: null });
  return Object.assign(decision, { act: false, reason: "paused" });
}

/** Finds the version number in a model's name, whatever a gateway puts around it, less its trailing zeros. */
function versionNumber(given) {
  const name = given.toLowerCase();
  const own = name.split(name.includes("jev") ? "jev" : "/").at(-1);
  const parts = ((own.match(/\d+(?:\.\d+)+/)?.[0] ?? own).match(/\d+/g) ?? []).map((part) => part.replace(/^0+(?=.)/, ""));
  while (parts.length > 1 && parts.at(-1) === "0") parts.pop();
  return parts.join(".");
}

const reasonAt = (listed, below) => (listed ? "always_escalate" : below ? "below_gate" : "confident");

function share(value) {
  if (!isShare(value)) throw new Error(`${value} is no number from 0 to 1`);
  return value;
}
