// A page that polls is loaded again when its work ends. Where that would lose what someone has typed, it only says so.

const typedIn = new Set();
document.addEventListener("input", ({ target }) => typedIn.add(target));

// What is typed in a form that gets goes into the page's address, so it survives.
const unsent = () => [...typedIn].some((field) => field.isConnected && field.form?.method === "post");

document.addEventListener("htmx:before:response", (event) => {
  const { hx, sourceElement } = event.detail.ctx;
  const instead = document.getElementById("instead-of-reloading");
  if (hx.refresh && sourceElement.id === "progress" && unsent()) {
    event.preventDefault();
    sourceElement.replaceWith(instead.content);
  }
});
