// The entry for runtimes that have Node's modules. edge.js is the one for those that may not.

import { randomUUID } from "node:crypto";
import process from "node:process";
import * as disk from "./cache.js";
import { runtime } from "./runtime.js";

export { Gates } from "./gates.js";

Object.assign(runtime, { disk, randomUUID });
if (!runtime.isEdge) {
  runtime.warn = (message) => process.emitWarning(message, "JevboardWarning");
  process.on("beforeExit", () => runtime.atExit.forEach((finish) => finish()));
}
