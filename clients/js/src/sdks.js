// What TypeSafe's SDK and Vercel's AI SDK need, so that they send the measured wording and their results can be read.

import { isObject, parseInOrder } from "./ordered.js";

/** Turns a result of the AI SDK back into Jev's reply. Anything else is returned as it is. */
export function asJevSendsIt(reply) {
  if (!("providerMetadata" in reply || "response" in reply) || !isObject(reply.answers)) return reply;
  const kept = reply.providerMetadata?.typesafe;
  const restored = ([id, answer]) => {
    if (answer.type === "boolean") return [id, { type: "noul", noul: answer.probability }];
    const apart = ["confidence", "legend"].map((name) => [name, isObject(kept?.[name]) ? kept[name][id] : null]);
    return [id, { ...answer, ...Object.fromEntries(apart.filter(([, value]) => value != null)) }];
  };
  const answers = Object.entries(reply.answers).filter(([, answer]) => isObject(answer));
  return { model: reply.response?.modelId || reply.model, answers: Object.fromEntries(answers.map(restored)) };
}

/** The AI SDK calls a Noul a boolean. */
export function forAiSdk(questions) {
  const renamed = (question) => (question.type === "noul" ? { ...question, type: "boolean" } : question);
  return Object.fromEntries(Object.entries(questions).map(([id, question]) => [id, renamed(question)]));
}

/** Says whether a trip through JSON.parse would put some of these questions' keys in another order. */
export const dependOnOrder = (questions) => Object.values(questions).some((one) => JSON.stringify(one) !== reparsed(one));

/** Gives a request's body with the measured order of keys back in each of its questions that lost only that. */
export function inMeasuredOrder(body, measured) {
  const request = parseInOrder(body);
  if (!isObject(request?.questions)) return body;
  const restored = ([id, sent]) => [id, id in measured && reparsed(sent) === reparsed(measured[id]) ? measured[id] : sent];
  return JSON.stringify({ ...request, questions: Object.fromEntries(Object.entries(request.questions).map(restored)) });
}

const reparsed = (value) => JSON.stringify(JSON.parse(JSON.stringify(value)));
