// Reading one of Jev's answers. A reader gives { label, name, confidence, yes }, or null for one that cannot be used.

import { isObject, parseInOrder } from "./ordered.js";

const MOST_LEVELS = 10;
const ROUNDING = 0.01; // by which a mean level may overshoot its scale, for each level

export const isShare = (value) => typeof value === "number" && value >= 0 && value <= 1;

export function nameOf(label) {
  if (typeof label === "boolean") return label ? "yes" : "no";
  return typeof label === "string" ? label : JSON.stringify(label);
}

/** Gives the name of a Score's level that a file names. The server spaces a structured level's JSON in its own way. */
export function levelNamed(name, definition) {
  const levels = definition?.type === "score" ? definition.criteria : [];
  try {
    const respelled = JSON.stringify(parseInOrder(name));
    return levels.some((level) => typeof level !== "string" && nameOf(level) === respelled) ? respelled : name;
  } catch {
    return name;
  }
}

/** Without a definition any option is allowed, and a level is its number. */
export function readerFor(kind, definition, byProbability) {
  if (kind === "noul") return readNoul;
  if (definition) {
    const { criteria } = definition;
    if (kind === "score" && Array.isArray(criteria)) return scoreReader(criteria, byProbability);
    if (kind === "choice") {
      return choiceReader(new Set(Array.isArray(criteria) ? criteria : Object.keys(criteria)), byProbability);
    }
    throw new Error(`a question has the type ${kind}`);
  }
  const choice = choiceReader(null, byProbability);
  const score = scoreReader([...Array(MOST_LEVELS).keys()], byProbability);
  if (kind === null) return (answer) => (answer.score == null ? choice(answer) : score(answer));
  return kind === "score" ? score : choice;
}

function readNoul({ noul: yes }) {
  if (!isShare(yes)) return null;
  return { label: yes >= 0.5, name: yes >= 0.5 ? "yes" : "no", confidence: Math.abs(yes - 0.5) * 2, yes };
}

/** Reads the measure that the gate was picked on. The other one never stands in for it. */
function confidenceOf({ confidence, probabilities }, byProbability) {
  let top = null;
  if (isObject(probabilities)) {
    for (const probability of Object.values(probabilities)) {
      if (!isShare(probability)) return null;
      top = Math.max(top, probability);
    }
  }
  return byProbability ? top : isShare(confidence) ? confidence : null;
}

function choiceReader(options, byProbability) {
  return (answer) => {
    const confidence = confidenceOf(answer, byProbability);
    if (confidence === null) return null;
    const choice = answer.choice ?? likeliest(answer.probabilities);
    if (typeof choice !== "string" || (options && !options.has(choice))) return null;
    return { label: choice, name: choice, confidence, yes: 0 };
  };
}

function likeliest(probabilities) {
  const keys = isObject(probabilities) ? Object.keys(probabilities) : [];
  return keys.reduce((best, key) => (probabilities[key] > probabilities[best] ? key : best), keys[0]);
}

function scoreReader(levels, byProbability) {
  const [names, top] = [levels.map(nameOf), levels.length - 1];
  const named = levels.every((level) => typeof level === "string") && new Set(names).size > top;

  function levelOf({ score, legend, probabilities }) {
    if (score == null) return meanLevel(probabilities, top);
    if (typeof score !== "number") return null;
    // Jev's own legend leads from numbers to levels. Some servers give each level its place on the scale.
    if (named && isObject(legend) && names.every((name) => typeof legend[name] === "number")) {
      return nearest(names.map((name) => legend[name]), score);
    }
    return score >= -ROUNDING * top && score <= top + ROUNDING * top ? Math.min(Math.max(toEven(score), 0), top) : null;
  }

  return (answer) => {
    const confidence = confidenceOf(answer, byProbability);
    const level = confidence === null ? null : levelOf(answer);
    return level === null ? null : { label: levels[level], name: names[level], confidence, yes: 0 };
  };
}

/** A half goes to the even level, as it does on the server. */
function toEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

function meanLevel(probabilities, top) {
  let [sum, total] = [0, 0];
  for (let level = 0; level <= top && isObject(probabilities); level++) {
    sum += level * (probabilities[level] ?? 0);
    total += probabilities[level] ?? 0;
  }
  return total ? toEven(Number((sum / total).toFixed(9))) : null;
}

function nearest(places, score) {
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const slack = ROUNDING * (high - low);
  if (!(low > -1e300 && high < 1e300 && score >= low - slack && score <= high + slack)) return null;
  const distances = places.map((place) => Math.abs(place - score));
  return distances.indexOf(Math.min(...distances));
}
