// The entry for edge workers, which have no disk and may lack Node's modules.

export { Gates } from "./gates.js";
