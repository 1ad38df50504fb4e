// JavaScript lists keys that look like integers first, and in ascending order. The order of options changes Jev's answer.

const STRINGS = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

/** As JSON.parse, but each object lists its keys as they were written, to JSON.stringify too. */
export function parseInOrder(text) {
  const marked = text.replace(STRINGS, (string, colon) => (colon ? `"~${string.slice(1)}` : string));
  return JSON.parse(marked, (_, value) => (isObject(value) ? unmarked(value) : value));
}

export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function unmarked(marked) {
  const entries = Object.entries(marked).map(([key, value]) => [key.slice(1), value]);
  const object = Object.fromEntries(entries);
  const keys = entries.map(([key]) => key);
  if (Object.keys(object).every((key, at) => key === keys[at])) return object;
  return new Proxy(Object.freeze(object), { ownKeys: () => keys });
}
