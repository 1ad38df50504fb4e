// A new monitor starts out in the browser's own time zone.
const field = document.querySelector("select[data-own-zone]");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (field && [...field.options].some((option) => option.value === zone)) {
  field.value = zone;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

// New rows are best judged by the running rule, which learns nothing from the same rows asked again.
document.addEventListener("change", ({ target }) => {
  const rule = target.name === "rows" && target.form.elements.rule;
  if (rule && rule.value !== "classic") rule.value = target.value === "new" ? "running" : "exact";
});
