// What the runtime allows. index.js adds what needs Node's modules.

const isWorkerd = globalThis.navigator?.userAgent === "Cloudflare-Workers";
const isEdge = isWorkerd || typeof globalThis.EdgeRuntime === "string";
const SERVERLESS = ["AWS_LAMBDA_FUNCTION_NAME", "FUNCTION_TARGET"];
const WORKERS_MODULE = "cloudflare:workers"; // in a variable, so that other platforms' bundlers do not look for it

export const runtime = {
  isEdge,
  /** False where the code is frozen or cancelled once it has answered. Work then starts on use, and not on a timer. */
  hasTimers: !isEdge && !SERVERLESS.some((name) => globalThis.process?.env?.[name]),
  disk: null,
  atExit: new Map(),
  randomUUID: () => crypto.randomUUID(),
  warn: (message) => console.warn(`JevboardWarning: ${message}`),
};

// It is loaded now, since a request may have ended by the time that an import resolves.
let cloudflare;
if (isWorkerd) {
  import(/* webpackIgnore: true */ /* @vite-ignore */ WORKERS_MODULE).then((module) => (cloudflare = module), () => {});
}

/** Asks Cloudflare to keep the current request alive until `work` has ended. */
export function outliveResponse(work) {
  try {
    cloudflare?.waitUntil(work);
  } catch {
    // Outside a request, or on an older workerd. A later use takes the work over.
  }
}

/** A Cloudflare worker may not fetch before its first request, and until then its clock stands at 0. */
export const mayFetch = () => !isWorkerd || Date.now() > 0;

/** Starts a timer that keeps no process alive. */
export function later(seconds, work) {
  const timer = setTimeout(work, seconds * 1000);
  timer.unref?.();
  return timer;
}
