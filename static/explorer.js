// The gate explorer. The page carries the figures of every slider position, so a move shows at once;
// the server is then asked for what follows from it.

const byId = (id) => document.getElementById(id);
const listed = (name) => JSON.parse(byId("explorer").dataset[name]);

// Whether the goal's form is "drawn" by the server as it stands, has been "edited" since, or is "sent" and awaited.
let goal = "drawn";

// What a person has folded or unfolded stays so when the page is refreshed in place.
htmx.config.morphIgnore.push("open");

// A refresh in place resets a control only where its attribute differs from the server's, so both are set.
function set(input, value) {
  input.value = input.defaultValue = value;
}

function redraw(chart, change) {
  if (!chart) return;
  const figure = JSON.parse(chart.dataset.figure);
  change(figure.data.at(-1), figure.layout);
  chart.dataset.figure = JSON.stringify(figure);
}

function place(mark, layout, x, y) {
  Object.assign(mark, { x: [x], y: [y] });
  Object.assign(layout.shapes[0], { x0: x, x1: x });
}

function keepInView({ yaxis }, y) {
  if (y !== null && y < yaxis.range[0]) yaxis.range[0] = y - 0.02;
}

// No index stands for a target that no gate meets.
function show(index, aim) {
  const step = listed("steps")[index];
  for (const part of document.querySelectorAll("[data-live]")) part.textContent = step?.texts[part.dataset.live] ?? "–";
  redraw(document.querySelector("#explorer jev-chart"), (mark, layout) => {
    place(mark, layout, step?.coverage ?? 0, step?.accuracy ?? null);
    keepInView(layout, mark.y[0]);
    if (!aim) return;
    Object.assign(layout.shapes[1], { y0: aim.target, y1: aim.target, visible: true });
    layout.shapes[1].name = `Goal ${aim.text}`;
    keepInView(layout, aim.target);
  });
  set(byId("threshold"), step?.texts.cut ?? "");
  byId("threshold").ariaInvalid = null;
  byId("threshold-mistake")?.remove();
  byId("gates").classList.add("moving");
  byId("sliders").open = true;
  if (!step) return;

  set(byId("gate-slider"), index);
  byId("gate-slider").ariaValueText = `${step.texts.cut}: ${step.texts.coverage} of rows at ${step.texts.accuracy}`;
  redraw(document.querySelector("#cost jev-chart"), (mark, layout) => place(mark, layout, step.coverage, step.cost));
  for (const link of document.querySelectorAll("[data-follows]")) {
    link.href = link.href.replace(/([?&]min_(?:confidence|yes)=)[^&]*/, `$1${step.cut}`);
  }
}

function moveGate(index) {
  byId("move-target").value = "";
  show(index);
  if (goal !== "drawn") refresh();
  else htmx.trigger(byId("threshold"), "moved");
}

// The loosest step that a threshold does not go below, or else the strictest that there is.
function stepAt(threshold) {
  return Math.max(0, listed("steps").findLastIndex((step) => step.cut >= threshold - 1e-12));
}

function moveTarget(slider) {
  const aim = listed("targets")[slider.value];
  set(slider, slider.value);
  byId("target-shown").textContent = slider.ariaValueText = aim.text;
  byId("move-target").value = aim.typed;
  show(aim.step, aim);
  // An answer for an earlier position must not pull the figures back.
  htmx.trigger(byId("move-target"), "htmx:abort");
}

// A typed threshold may lie between the slider's steps, so the server reads and draws it.
function typeGate(field) {
  byId("move-target").value = "";
  set(field, field.value);
  refresh();
}

function refresh() {
  htmx.ajax("GET", byId("goal").getAttribute("action"), { source: byId("move-target") });
}

// What the page shows now, in all of its forms, which may be ahead of what the server last drew.
function shownFields(submitted) {
  const fields = new FormData(byId("goal"));
  for (const control of document.querySelectorAll("#details form :is(input:not([type=hidden]), select)")) {
    const edited = control.options || control.value !== control.defaultValue;
    if (edited || control.form === submitted) fields.set(control.name, control.value);
  }
  // A new goal picks its own gate, so it does not keep a moved one.
  if (submitted?.id === "goal" && goal !== "drawn") return fields;
  const gate = byId("threshold");
  if (byId("move-target")?.value) fields.set("move_target", byId("move-target").value);
  else if (gate && gate.value !== gate.dataset.unmoved) fields.set("threshold", gate.value);
  return fields;
}

// Links stay links, so that they open in a new tab too, but they lead from what is shown.
function submitWithLink({ target }) {
  const link = target.closest("[data-then]");
  if (!link) return;
  const fields = new URLSearchParams(shownFields());
  fields.set("then", link.dataset.then);
  link.href = `${byId("goal").getAttribute("action")}?${fields}`;
}

for (const type of ["click", "auxclick", "contextmenu"]) document.addEventListener(type, submitWithLink);

// So does every refresh in place. Only the parts that follow the slider are asked for alone.
document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  const source = ctx.sourceElement;
  if (!source.closest("#gates") || source.id === "threshold") return;
  ctx.request.action = byId("goal").getAttribute("action");
  ctx.request.body = shownFields(source);
  if (goal === "edited") goal = "sent";
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.id === "goal") goal = "edited";
  if (target.id === "threshold") byId("move-target").value = "";
  if (target.id === "gate-slider") moveGate(Number(target.value));
  if (target.id === "target-slider") moveTarget(target);
});

document.addEventListener("change", ({ target }) => {
  // A list that has yet to be ticked is no change of goal, and the server would fold it away.
  const unticked = target.id === "escalate" && target.value === "list" && !document.querySelector("#always :checked");
  if (target.form?.id === "goal" && !unticked) htmx.trigger(target.form, "goal-changed");
  if (target.id === "target-slider") htmx.trigger(byId("move-target"), "moved");
  if (target.id === "threshold") typeGate(target);
});

document.addEventListener("chartlink", (event) => {
  event.preventDefault();
  moveGate(stepAt(Number(new URLSearchParams(event.detail).get("threshold"))));
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-threshold]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const index = listed("steps").findIndex((step) => step.cut === Number(link.dataset.threshold));
  event.preventDefault();
  if (index < 0) typeGate(Object.assign(byId("threshold"), { value: link.dataset.threshold }));
  else moveGate(index);
  byId("gate-slider").focus({ preventScroll: true });
});

document.addEventListener("htmx:after:swap", () => {
  if (goal === "sent") goal = "drawn";
  byId("gates").classList.remove("moving");
  for (const option of document.querySelectorAll("#goal select:not(:focus) option[selected]")) option.selected = true;
  for (const box of document.querySelectorAll("#goal [type=checkbox]")) box.checked = box.defaultChecked;
  // These add a line to their form, and are then free for another.
  for (const id of ["miss_of", "cost_of", "cost_is"]) if (byId(id)) byId(id).value = "";
});
