// For clients.py: the least microseconds that parsing a reply takes, and deciding on it.
import { readFileSync } from "node:fs";
import { Gates } from "../clients/js/src/index.js";

const gates = Gates.fromFile(process.argv[2]);
const texts = readFileSync(process.argv[3], "utf8").trim().split("\n");
const replies = texts.map((text) => JSON.parse(text));
const details = replies.map((_, at) => ({ meta: { source: "email", region: `r${at % 50}` } }));
if (!replies.some((reply, at) => gates.decide(reply, details[at]).act)) throw new Error("no row was acted on");

function least(work, items) {
  let best = Infinity;
  for (let round = 0; round < 300; round++) {
    const started = performance.now();
    if (items.map(work).length !== texts.length) throw new Error("some were left out");
    best = Math.min(best, performance.now() - started);
  }
  return (best * 1000) / items.length;
}

console.log(least((text) => JSON.parse(text), texts), least((reply, at) => gates.decide(reply, details[at]), replies));
