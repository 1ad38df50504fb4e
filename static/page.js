// Small behaviours that pages ask for with data attributes.

const root = document.documentElement;

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
  document.dispatchEvent(new Event("themechange"));
}

async function copy(button) {
  const text = button.closest(".snippet").querySelector("pre");
  // The clipboard is closed to pages on plain HTTP; there the text is left selected.
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-switch-theme]")) switchTheme();
  if (target.closest("[data-copy]")) copy(target);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
});

// data-keys="j ArrowDown" makes a link follow those keys.
document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a layout with no Latin letters, such as Cyrillic, the key's place on the keyboard stands for its letter.
  const key = /^[^ -~]$/u.test(event.key) ? event.code.replace(/^Key/, "").toLowerCase() : event.key;
  const link = document.querySelector(`[data-keys~="${CSS.escape(key)}"]`);
  if (link) {
    event.preventDefault();
    link.click();
  }
});

// Stepping through a table keeps its current line in sight.
document.addEventListener("htmx:after:swap", () => {
  if (innerWidth > 960) document.querySelector("[data-follow] [aria-current]")?.scrollIntoView({ block: "nearest" });
});

// On a phone, a table that is too wide stacks each row's cells, each under the name of its column.
function fitTables() {
  for (const table of document.querySelectorAll(".scroll:not(.grid) > table")) {
    const box = table.parentElement, names = [...(table.tHead?.rows[0].cells ?? [])];
    box.classList.remove("stacked");
    if (innerWidth > 700 || box.scrollWidth <= box.clientWidth) continue;
    for (const row of table.querySelectorAll("tbody > tr")) {
      // A row that is short of cells lies beside a cell of the row above.
      let column = names.length - [...row.cells].reduce((sum, cell) => sum + cell.colSpan, 0);
      for (const cell of row.cells) {
        const name = names[column];
        if (name && !name.querySelector(".unseen")) cell.dataset.label = name.textContent.trim();
        cell.classList.toggle("blank", !cell.children.length && ["", "–"].includes(cell.textContent.trim()));
        column += cell.colSpan;
      }
    }
    box.classList.add("stacked");
  }
}
fitTables();
let fittedTo = innerWidth;
addEventListener("resize", () => fittedTo !== (fittedTo = innerWidth) && fitTables());
document.addEventListener("toggle", fitTables, true);
document.addEventListener("htmx:after:swap", fitTables);

// A complaint calls its field by the label that the nearest form gives it, and marks the field.
function nameFields() {
  for (const name of document.querySelectorAll("[data-field]")) {
    const selector = `[name="${CSS.escape(name.dataset.field)}"]:not([type="hidden"])`;
    let around = name;
    while (around && !around.querySelector(selector)) around = around.parentElement;
    const field = around?.querySelector(selector);
    if (!field) continue;
    const legend = field.matches("[type=checkbox], [type=radio]") && field.closest("fieldset")?.querySelector("legend");
    const label = (legend || field.labels?.[0])?.textContent ?? field.ariaLabel;
    if (label) name.textContent = label.replace("(optional)", "").trim();
    field.ariaInvalid = "true";
    field.closest("details")?.setAttribute("open", "");
  }
}
nameFields();
document.addEventListener("htmx:after:swap", nameFields);

// A second click on a slow form must not start a second run or publish twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  const question = event.submitter?.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) event.preventDefault();
  else form.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelectorAll("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

// No page is cached, so Back or Reload could reach a page that answered a form only by sending the form again.
// Such a page takes the address of the page that held the form, which the browser can simply fetch.
if (document.querySelector('meta[name="answers-a-form"]')) {
  const fromHere = document.referrer.startsWith(`${location.origin}/`);
  history.replaceState(history.state, "", fromHere ? document.referrer : location.href);
}
