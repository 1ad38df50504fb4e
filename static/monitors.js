// A new monitor starts out in the browser's own time zone.
const field = document.querySelector("select[data-own-zone]");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (field && [...field.options].some((option) => option.value === zone)) {
  field.value = zone;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}
