// A thresholds.json, made ready to be applied to replies.

import { isShare, nameOf, readerFor } from "./answers.js";
import { isObject, parseInOrder } from "./ordered.js";

export class Rules {
  #questions;
  #composite;
  #hasGate;

  /** Throws for anything but a sound file. `revision` overrides the number inside it. */
  constructor(content, revision) {
    const file = parseInOrder(new TextDecoder("utf-8", { fatal: true }).decode(content));
    if (file?.version !== 1 || typeof file.model !== "string" || !isObject(file.questions)) {
      throw new Error("it is not a thresholds file of version 1");
    }
    const { policy = {}, provenance = {}, definitions = {}, yesAt = {} } = file;
    const gates = new Map([...Object.entries(file.questions), ...Object.entries(policy.questions ?? {})]);
    const [defined, cuts, listed] = [definitions, yesAt, policy.escalate ?? {}].map((o) => new Map(Object.entries(o)));
    const composite = policy.composite ?? file.composite;
    this.content = content;
    this.model = file.model;
    this.definitions = definitions;
    this.ownRevision = provenance.revision ?? null;
    this.revision = revision ?? this.ownRevision;
    this.versions = [...(provenance.answeredBy ?? [])];

    const kinds = new Map((composite ? composite.questions : []).map((id) => [id, null]));
    for (const id of cuts.keys()) kinds.set(id, "noul");
    for (const [id, { type }] of [...gates, ...defined]) kinds.set(id, type);
    const gated = [...kinds.keys()].filter((id) => kinds.get(id) !== "noul");
    const row = composite ? composite.questions : gated.length ? gated : [...kinds.keys()];
    this.#composite = composite ? share(composite.threshold) : null;
    this.#hasGate = row.length > 0 && (Boolean(composite) || (gated.length <= 1 && row.every((id) => gates.has(id))));
    this.#questions = [...kinds].map(([id, kind]) => ({
      id,
      read: readerFor(kind, defined.get(id)),
      threshold: gates.has(id) ? share(gates.get(id).threshold) : null,
      escalated: new Set((listed.get(id) ?? []).map(nameOf)),
      cuts: (cuts.get(id) ?? [])
        .map((cut) => ({ target: share(cut.target), threshold: share(cut.threshold) }))
        .sort((a, b) => b.target - a.target),
      leads: row.includes(id),
    }));
  }

  /** A reply that names no version, or only echoes the requested name, shows no change. */
  isAnotherModel(model) {
    const named = typeof model === "string" && model !== "" && model !== this.model;
    return named && this.versions.length > 0 && !this.versions.includes(model);
  }

  decide(reply) {
    const given = isObject(reply.answers) ? reply.answers : {};
    const [answers, questions] = [{}, {}];
    let [unanswered, listed, below] = [false, false, false];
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
    }
    const reason = unanswered ? "unanswered" : this.#hasGate ? reasonAt(listed, below) : "no_gate";
    return { act: reason === "confident", reason, revision: this.revision, answers, questions, reply };
  }
}

export function forAnotherModel(decision) {
  for (const each of [decision, ...Object.values(decision.questions)]) {
    Object.assign(each, { act: false, reason: "model_changed" });
  }
  return decision;
}

const reasonAt = (listed, below) => (listed ? "always_escalate" : below ? "below_gate" : "confident");

function share(value) {
  if (!isShare(value)) throw new Error(`${value} is no number from 0 to 1`);
  return value;
}
