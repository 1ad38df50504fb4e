// The labeling screen. It keeps a few items ahead and saves behind, so that a key is never kept waiting.

const AHEAD = 3;
const UNDOABLE = 50;
const KEYED = 9; // options that get a digit; a question with more is searched

const $ = (id) => document.getElementById(id);
const { api, queue } = $("labeling").dataset;
const questions = withChecklist(JSON.parse($("labeling").dataset.questions));

const items = []; // held for this person; the first is on screen
const unsaved = new Set(); // ids
const history = [];
let picks = []; // for the item on screen, an option for each question so far
let ticked = []; // the options of the checklist, while that is on screen
let listed = [];
let marked = -1;
let progress = null;
let fetching = false;
let exhausted = false;
let changes = 0; // not yet acknowledged
let requests = Promise.resolve();

const make = (tag, textContent, rest) => Object.assign(document.createElement(tag), { textContent, ...rest });
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();
const isolated = (text) => `\u2068${text}\u2069`; // so that right-to-left words leave their neighbours in place
const asked = () => questions[picks.length];
const searched = (question) => question.options.filter((option) => !option.none).length > KEYED;

// Several Nouls become one question in the place of the first: a checklist, with an option for each.
function withChecklist(all) {
  const nouls = all.filter(({ type }) => type === "noul");
  if (nouls.length < 2) return all;
  const tags = nouls.map(({ id, instructions, options }) => {
    const meanings = options.filter(({ about }) => about).map(({ name, about }) => `${name}: ${about}`);
    return { name: id, about: [instructions, ...meanings].join(" · ") };
  });
  const options = [...tags, { name: "(none of these)", about: "", none: true }];
  const checklist = { id: "Which apply?", instructions: "Tick all that do. The others count as no.", tags, options };
  return all.flatMap((one) => (one === nouls[0] ? [checklist] : nouls.includes(one) ? [] : [one]));
}

function complain(message) {
  $("trouble").textContent = message;
  $("trouble").hidden = !message;
}

// Each request can be repeated safely, so one that gets no answer is sent until it does.
async function send(method, path, body) {
  for (let tries = 0; ; tries++) {
    let why = "The server is not answering.";
    try {
      const headers = { "Content-Type": "application/json" };
      const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(30_000) };
      const response = await fetch(api + path, options);
      if (response.status === 401) why = "You are signed out. Sign in again in another tab.";
      else if (response.status < 500) {
        const reply = response.status === 204 ? null : await response.json();
        if (tries) complain("");
        progress = reply?.progress ?? progress;
        return response.ok ? { item: reply } : { refusal: reply.detail };
      }
    } catch {}
    complain(`${why} Keep this page open: it keeps trying, and nothing that you did is lost.`);
    await new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** tries, 5000)));
  }
}

// One at a time, so that the server sees things in the order in which they were done.
function inTurn(work) {
  requests = requests.then(work).then(showProgress);
}

function fill() {
  if (fetching || items.length > AHEAD) return;
  fetching = true;
  inTurn(async () => {
    const besides = [...new Set([...items.map((item) => item.id), ...unsaved])];
    const { item, refusal } = await send("POST", `/queues/${queue}/next`, { besides });
    if (refusal) complain(refusal);
    if (!item && !refusal) progress = (await send("GET", `/queues/${queue}`)).item ?? progress;
    [fetching, exhausted] = [false, !item];
    if (!item) return;
    if (items.push(item) === 1) showItem();
    fill();
  });
}

function change(work) {
  changes++;
  inTurn(() => work().finally(() => changes--));
}

function vote(body, summary) {
  const item = items.shift();
  if (history.push(item) > UNDOABLE) history.shift();
  unsaved.add(item.id);
  complain("");
  $("last").textContent = `Last: ${summary}`;
  change(async () => {
    const { refusal } = await send("PUT", `/queue-items/${item.id}`, body);
    unsaved.delete(item.id);
    if (!refusal) return;
    complain(`“${isolated(asText(item.state).slice(0, 60))}” was not saved. ${refusal}`);
    if (history.includes(item)) history.splice(history.indexOf(item), 1);
  });
  exhausted = false;
  fill();
  showItem();
}

function choose(option) {
  if (!asked().tags) return pick(option);
  if (option.none) return pickTags([]);
  ticked = ticked.includes(option) ? ticked.filter((one) => one !== option) : [...ticked, option];
  const place = $("find").value ? -1 : marked;
  $("find").value = "";
  listOptions(place);
  showProgress();
}

function pickTags(applying) {
  const labels = asked().tags.map((tag) => [tag.name, applying.includes(tag)]);
  pick({ name: applying.map(({ name }) => name).join(", ") || "(none of these)", labels });
}

function pick(option) {
  if (picks.push(option) < questions.length) return showQuestion();
  const labels = Object.fromEntries(picks.flatMap((one, index) => one.labels ?? [[questions[index].id, one.label]]));
  vote({ labels }, picks.map(({ name }) => isolated(name)).join(" · "));
}

function undo() {
  if (ticked.length) return choose(ticked.at(-1));
  if (picks.pop()) return showQuestion();
  const item = history.pop();
  if (!item) return;
  items.unshift(item);
  $("last").textContent = "Undone. Label it again.";
  change(async () => {
    const { refusal } = await send("POST", `/queue-items/${item.id}/undo`, {});
    if (refusal) complain(`That could not be undone. ${refusal}`);
  });
  showItem();
}

function askWhy(asking) {
  if (!asking) return showQuestion(ticked);
  $("skipping").hidden = false;
  $("reason").focus();
  $("reason").select();
}

function showProgress() {
  const ended = !items.length && exhausted && !changes;
  const wasEnded = !$("end").hidden;
  $("end").hidden = !ended;
  $("loading").hidden = ended || items.length > 0;
  $("undo").disabled = !history.length && !picks.length && !ticked.length;
  $("ticked").disabled = !ticked.length;
  $("ticks").textContent = ticked.map(({ name }) => isolated(name)).join(", ");
  $("skip").disabled = !items.length;
  $("unsaved").textContent = changes ? "· saving…" : "";
  if (!progress) return;
  const { labeled, skipped, waiting, in_review, disputed } = progress;
  const size = labeled + skipped + waiting + in_review + disputed; // it shrinks when rows are removed or erased
  $("bar").max = size;
  $("bar").value = size - waiting;
  $("done").textContent = `${(size - waiting).toLocaleString("en")} of ${size.toLocaleString("en")}`;
  const left = Object.entries({ "with other people": waiting, "for a second person": in_review, "to settle": disputed });
  const rest = left.filter(([, count]) => count).map(([where, count]) => `${count} ${where}`);
  $("rest").textContent = `${labeled} labeled and ${skipped} skipped.${rest.length ? ` Still ${rest.join(", ")}.` : ""}`;
  if ($("finish")) $("finish").hidden = rest.length > 0;
  // Not a button: one more Enter, typed in rhythm, must not finish the queue.
  if (ended && !wasEnded) Object.assign($("end").querySelector("h2"), { tabIndex: -1 }).focus();
}

function facts(object) {
  return Object.entries(object).flatMap(([name, value]) => [make("dt", name), make("dd", asText(value))]);
}

function showItem() {
  const [item] = items;
  picks = [];
  ticked = [];
  $("item").hidden = !item;
  $("skipping").hidden = true;
  if (!item) return showProgress();
  const fields = make("dl", "");
  if (item.state?.constructor === Object) fields.append(...facts(item.state));
  $("state").replaceChildren(fields.children.length ? fields : asText(item.state));
  $("state").scrollTop = 0;
  $("meta").replaceChildren(...facts(item.meta));
  scrollTo(0, 0);
  showQuestion();
}

function suggestionFor({ id, options, tags }) {
  const { suggestions } = items[0];
  if (tags) {
    const answered = tags.filter(({ name }) => suggestions?.[name]);
    const said = answered.filter(({ name }) => suggestions[name].label === true);
    const words = said.map(({ name }) => `${isolated(name)} (${suggestions[name].confidence.toFixed(2)})`);
    return answered.length ? `Jev says ${words.join(", ") || "that none applies"}.` : "";
  }
  const said = suggestions?.[id];
  const option = said && options.find(({ label }) => asText(label) === asText(said.label));
  return option ? `Jev says ${isolated(option.name)}, with confidence ${said.confidence.toFixed(2)}.` : "";
}

function showQuestion(ticks = []) {
  ticked = ticks;
  $("skipping").hidden = true;
  const question = asked();
  const place = questions.length > 1 ? ` (${picks.length + 1} of ${questions.length})` : "";
  $("question").textContent = place ? isolated(question.id) + place : question.id;
  $("instructions").textContent = question.instructions;
  $("given").hidden = !picks.length;
  $("given").textContent = picks
    .map(({ name, labels }, index) => (labels ? "" : `${isolated(questions[index].id)}: `) + isolated(name))
    .join(" · ");
  $("suggestion").textContent = suggestionFor(question);
  $("suggestion").hidden = !$("suggestion").textContent;
  $("checklist").hidden = !question.tags;
  $("options").ariaMultiSelectable = Boolean(question.tags);
  $("find").hidden = !searched(question);
  $("find").value = "";
  listOptions();
  // On a touch screen, the keyboard would cover the text.
  const typing = searched(question) && !matchMedia("(pointer: coarse)").matches;
  $(typing ? "find" : "question").focus({ preventScroll: true });
  showProgress();
}

function keyOf(question, option) {
  if (searched(question)) return null;
  if (question.type === "noul") return option.label ? "y" : "n";
  return option.none ? "0" : String(question.options.indexOf(option) + 1);
}

// The name as typed comes first, then names that start so, that hold every word, and last descriptions that do.
function matching(options, typed) {
  const wanted = plain(typed);
  const holds = (text) => wanted.split(" ").every((word) => text.includes(word));
  const rank = ({ name, about }) => {
    const own = plain(name);
    return [name === typed, own === wanted, own.startsWith(wanted), holds(own), holds(`${own} ${plain(about)}`)].indexOf(true);
  };
  const ranked = options.map((option) => [rank(option), option]).filter(([place]) => place >= 0);
  return ranked.sort(([a], [b]) => a - b).map(([, option]) => option);
}

function listOptions(place) {
  const question = asked();
  const typed = $("find").value.trim();
  const found = typed ? matching(question.options, typed) : question.options;
  listed = found.length ? found : question.options.filter((option) => option.none);
  const lines = listed.map((option, index) => {
    const line = make("div", "", { id: `option${index}`, role: "option", onclick: () => choose(option) });
    if (question.tags && !option.none) line.ariaChecked = ticked.includes(option);
    const key = keyOf(question, option);
    const about = plain(option.about) === plain(option.name) ? "" : option.about;
    const words = make("span", "", { dir: "auto" });
    words.append(make("b", option.name), " ", make("bdi", about, { className: "hint" }));
    line.append(key ? make("kbd", key) : "", words);
    return line;
  });
  const { scrollTop } = $("options");
  $("options").replaceChildren(...lines);
  $("options").scrollTop = place === undefined ? 0 : scrollTop;
  mark(typed && found.length ? 0 : (place ?? -1)); // a slip of the finger must not become "none of these"
}

function mark(index) {
  $(`option${marked}`)?.removeAttribute("aria-selected");
  $(`option${marked}`)?.classList.remove("marked");
  marked = index;
  const line = $(`option${marked}`);
  line?.classList.add("marked");
  if (!asked().tags) line?.setAttribute("aria-selected", "true"); // a checklist's lines are checked instead
  line?.scrollIntoView({ block: "nearest" });
  for (const owner of [$("find"), $("options")]) owner.setAttribute("aria-activedescendant", line?.id ?? "");
}

// Give the digit or Latin letter that a key stands for. Where the layout types neither, its place on the keyboard says:
// AZERTY's top row types &é"' without Shift, Cyrillic has no Latin letters, and an input method hides the character.
function shortcutOf({ key, code }) {
  if (/^[a-z0-9]$/i.test(key)) return key.toLowerCase();
  const [, digit, letter] = /^Digit(\d)$|^Key([A-Z])$/.exec(code) ?? [];
  const punctuation = /^[ -~]$/.test(key); // such as Dvorak's semicolon, where QWERTY has Z
  return digit ?? (punctuation ? undefined : letter?.toLowerCase());
}

function actionOf(event) {
  const { key, target, ctrlKey, metaKey, altKey, shiftKey } = event;
  if (!$("skipping").hidden) return key === "Escape" && (() => askWhy(false));
  if (ctrlKey || metaKey) return shortcutOf(event) === "z" && !shiftKey && !$("find").value && undo;
  if (altKey || !items.length) return null;
  if (key === "Escape") return $("find").value ? () => showQuestion(ticked) : () => askWhy(true);
  if (key === "Enter" || (key === " " && asked().tags && !$("find").value)) {
    if (target.closest("a, button")) return null;
    // Enter alone never says that none applies, since it may be one too many after the question before.
    if (key === "Enter" && ticked.length && !$("find").value && !listed[marked]?.none) return () => pickTags(ticked);
    return marked >= 0 && (() => choose(listed[marked]));
  }
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step) return target !== $("state") && (() => mark(Math.max(0, Math.min(marked + step, listed.length - 1))));
  if (searched(asked()) && /^(\S|Dead|Process)$/u.test(key)) $("find").focus();
  const option = listed.find((one) => keyOf(asked(), one) === shortcutOf(event));
  return option && (() => choose(option));
}

document.addEventListener("keydown", (event) => {
  // Keys in a text box belong to an input method while it composes. Safari marks its closing Enter by keyCode alone.
  const composing = event.isComposing || (event.keyCode === 229 && event.target.matches("input"));
  const action = !composing && actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label item after item.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
$("find").addEventListener("input", () => listOptions());
$("ticked").addEventListener("click", () => pickTags(ticked));
$("undo").addEventListener("click", undo);
$("skip").addEventListener("click", () => askWhy(true));
$("keep").addEventListener("click", () => askWhy(false));
$("skipping").addEventListener("submit", (event) => {
  event.preventDefault();
  vote({ skip: $("reason").value }, "skipped");
});

addEventListener("beforeunload", (event) => changes && event.preventDefault());
addEventListener("pagehide", () => fetch(`${api}/queues/${queue}/release`, { method: "POST", keepalive: true }));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
// Items come back when others leave, and their labels may need a second opinion.
setInterval(() => !items.length && !document.hidden && fill(), 15_000);
fill();
