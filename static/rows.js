// The filters of a run's rows. What is typed in them counts at once, before the list has caught up with it.

// A slice belongs to the field that it was chosen under. This runs before htmx reads the form.
document.addEventListener(
  "change",
  ({ target }) => {
    const value = target.matches("#filters #slice") && target.form.elements.slice_value;
    if (value) value.value = "";
  },
  { capture: true },
);

function aimExports() {
  const form = document.getElementById("filters");
  const filters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
  for (const link of document.querySelectorAll("a[data-export]")) link.search = filters;
  return form;
}

document.addEventListener("input", aimExports);
document.addEventListener("click", (event) => {
  if (event.target.closest("a[data-export]") && !aimExports().reportValidity()) event.preventDefault();
});
