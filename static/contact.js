// A page that polls says so when the server stops answering, since what it shows would otherwise pass for current.

const PATIENCE = 8000; // milliseconds for which a poll may go unanswered
let heard = new Date();
let overdue = null;

const polls = ({ detail }) => detail.ctx?.sourceElement?.getAttribute("hx-trigger")?.startsWith("every");

function lose() {
  if (document.getElementById("no-contact")) return;
  const note = Object.assign(document.createElement("p"), { id: "no-contact", className: "note bad", role: "alert" });
  const since = heard.toLocaleTimeString();
  note.textContent = `The server is not answering. This page shows how things stood at ${since}, and keeps trying.`;
  document.getElementById("main").prepend(note);
}

document.addEventListener("htmx:before:request", (event) => {
  if (polls(event)) overdue ??= setTimeout(lose, PATIENCE);
});

document.addEventListener("htmx:error", (event) => polls(event) && lose());

document.addEventListener("htmx:before:response", (event) => {
  if (!polls(event)) return;
  clearTimeout(overdue);
  overdue = null;
  // A proxy's error page must not take the place of what polls, or nothing would try again.
  if (event.detail.ctx.response.status >= 500) {
    event.preventDefault();
    lose();
  } else {
    heard = new Date();
    document.getElementById("no-contact")?.remove();
  }
});
