// The last good file, on disk, byte for byte.

import { createHash, randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Rules } from "./rules.js";

const digestOf = (content) => createHash("sha256").update(content).digest("hex");
const noteOf = (path) => `${path}.revision`;

export const pathOf = (given) => resolve(given instanceof URL ? fileURLToPath(given) : given);

export function load(path) {
  const content = readFileSync(path);
  const [digest, number] = existsSync(noteOf(path)) ? readFileSync(noteOf(path), "ascii").trim().split(" ") : [];
  return new Rules(content, (digest === digestOf(content) && Number(number)) || null);
}

/** A file that was imported into the project does not hold its number there, so that goes in a note beside it. */
export async function save(path, rules) {
  await mkdir(dirname(path), { recursive: true });
  if (rules.revision !== rules.ownRevision || existsSync(noteOf(path))) {
    await replace(noteOf(path), `${digestOf(rules.content)} ${rules.revision}\n`);
  }
  await replace(path, rules.content);
}

async function replace(path, content) {
  const partial = `${path}.${randomUUID()}`;
  try {
    const file = await open(partial, "wx");
    await file.writeFile(content).then(() => file.sync()).finally(() => file.close());
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
