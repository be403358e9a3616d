// The look that all of the page's plots share.

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();

export const [INK, MUTED, SAMPLED, EXACT, WARM, GOOD, VIOLET] =
  ["ink", "muted", "sampled", "exact", "warm", "good", "violet"].map(colour);
export const SERIES = [SAMPLED, WARM, GOOD, VIOLET, EXACT, MUTED];
export const MARGIN = { l: 42, r: 8, t: 6, b: 24 };

const AXIS = { showgrid: false, zeroline: false, showline: true, linecolor: "#b9c2cc", ticks: "outside", ticklen: 3, tickcolor: "#b9c2cc" };

export function plot(element, traces, { xaxis, yaxis, ...layout }) {
  const shared = {
    margin: { ...MARGIN },
    font: { family: style.fontFamily, size: 12, color: MUTED },
    showlegend: false,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    width: element.clientWidth,
    height: element.clientHeight,
  };
  const axes = { xaxis: { ...AXIS, ...xaxis }, yaxis: { ...AXIS, nticks: 6, ...yaxis } };
  if (!element.redraw) resizing.observe(element);
  element.redraw = () => plot(element, traces, { xaxis, yaxis, ...layout });
  if (element.clientWidth) Plotly.react(element, traces, { ...shared, ...axes, ...layout }, { staticPlot: true });
}

const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => target.redraw()));

/** Empties `parent`, and frees the plots in it. */
export function clear(parent) {
  for (const element of parent.querySelectorAll(".js-plotly-plot")) {
    resizing.unobserve(element);
    Plotly.purge(element);
  }
  parent.replaceChildren();
}

export const line = (x, y, color, width = 2, more = {}) => ({ x, y, mode: "lines", line: { color, width, ...more } });

/** Ticks for labelled states. Plotly reads tags in its text, so they are escaped. */
export function stateTicks({ labels }) {
  const escaped = (label) => label.slice(0, 16).replace(/[&<>$]/g, (letter) => `&#${letter.charCodeAt(0)};`);
  return labels.length ? { tickvals: labels.map((_, k) => k), ticktext: labels.map(escaped) } : {};
}
