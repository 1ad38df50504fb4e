// Writing a service's own values as JSON, and finding the group that one puts a row in.

const SMALLEST = 1e-4; // of the numbers that name a group

/** JSON.stringify would throw on a bigint, and write NaN as null and a Map or a Set as {}. */
export function asItsValue(_, value) {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set || ArrayBuffer.isView(value) ? Array.from(value) : value;
}

const plain = (value) => JSON.parse(JSON.stringify(value, asItsValue) ?? "null");

/** Gives a field of a row's meta as it would be logged, or null if it cannot be read. */
export function fieldIn(meta, field) {
  try {
    const value = meta instanceof Map ? meta.get(field) : meta?.[field];
    return typeof value === "string" ? value : plain(value);
  } catch {
    return null;
  }
}

/** Gives a row's meta with these fields in place of its own. */
export const withFields = (meta, fields) => (fields ? { ...plain(meta), ...fields } : meta);

/** Spells a plain value as its group. One with no spelling has no group. */
export function groupName(value) {
  if (typeof value === "string") return value || null;
  if (typeof value === "boolean" || value === 0) return String(value);
  if (typeof value === "number") {
    return Math.abs(value) >= SMALLEST && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? String(value) : null;
  }
  const names = Array.isArray(value) ? value.map((each) => (Array.isArray(each) ? null : groupName(each))) : [];
  return names.length && names.every(Boolean) ? names.join(", ") : null;
}
