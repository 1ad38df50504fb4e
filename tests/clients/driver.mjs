// Runs the JavaScript client for the Python tests: a request on each line of input, and its result on each line of output.
import { createInterface } from "node:readline";
import { Gates } from "../../clients/js/src/index.js";

let gates;
const snake = ({ reply, meta, questions, ...decision }) => ({
  ...decision,
  questions: Object.fromEntries(Object.entries(questions).map(([id, { yesAt, ...rest }]) => [id, { ...rest, yes_at: yesAt }])),
});
const steps = {
  connect: async (url, options) => void (gates = await new Gates(url, options).ready),
  from_file: (path, onModelChange) => void (gates = Gates.fromFile(path, { onModelChange })),
  refresh_now: () => gates.refreshNow(),
  decide: (replies, metas = []) => replies.map((reply, at) => snake(gates.decide(reply, { meta: metas[at] }))),
  log: (reply, details, meta) => details.map((each) => gates.log(gates.decide(reply, meta), each)),
  outcome: (id, labels) => gates.outcome(id, labels),
  flush: (timeout) => gates.flush(timeout),
  facts: () => ({ model: gates.model, revision: gates.revision, dropped: gates.dropped, questions: JSON.stringify(gates.questions) }),
};
for await (const line of createInterface({ input: process.stdin })) {
  const [step, ...given] = JSON.parse(line);
  console.log(JSON.stringify((await steps[step](...given)) ?? null));
}
