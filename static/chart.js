// <jev-chart data-figure="…"> draws a Plotly figure that the server built. Plotly is loaded when a page first needs it.

const CONFIG = { displayModeBar: false, showSendToCloud: false, showTips: false };
let loading;

function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const src = document.querySelector('meta[name="plotly"]').content;
    document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror: reject }));
  });
  return loading;
}

// A colour variable of the stylesheet, as the current theme has it.
function colour(value) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = value;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

function themed(json) {
  return JSON.parse(json, (key, value) => (/color$/.test(key) && /^var\(--[a-z-]+\)$/.test(value) ? colour(value) : value));
}

class Chart extends HTMLElement {
  static observedAttributes = ["data-figure"];
  #sizes = new ResizeObserver(() => this.draw());

  connectedCallback() {
    this.#sizes.observe(this);
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    if (this.plot) Plotly.purge(this.plot);
    this.plot = null;
  }

  attributeChangedCallback(name, before) {
    if (before) this.draw();
  }

  async draw() {
    await loadPlotly();
    if (!this.isConnected || !this.clientWidth) return;
    const { data, layout } = themed(this.dataset.figure);
    const first = !this.plot;
    if (first) this.replaceChildren((this.plot = document.createElement("div")));
    const plot = this.plot;
    await Plotly.react(plot, data, { ...layout, width: this.clientWidth, height: this.clientHeight }, CONFIG);
    if (first) plot.on?.("plotly_click", ({ points: [point] }) => this.open(point.data.links?.[point.pointIndex]));
  }

  open(link) {
    if (link && this.dispatchEvent(new CustomEvent("chartlink", { detail: link, bubbles: true, cancelable: true }))) {
      location.assign(link);
    }
  }

  download() {
    Plotly.downloadImage(this.plot, { format: "svg", filename: this.dataset.name, width: 800, height: 450 });
  }
}

customElements.define("jev-chart", Chart);

const redraw = () => document.querySelectorAll("jev-chart").forEach((chart) => chart.draw());
document.addEventListener("themechange", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
document.addEventListener("click", ({ target }) => {
  target.closest("[data-download-chart]")?.closest("figure").querySelector("jev-chart").download();
});
