// Building the page. Words only ever go in as text nodes, so a name or a formula cannot become markup.

const TYPING_PAUSE = 700;

export const $ = (id) => document.getElementById(id);
export const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function report(message) {
  $("error").textContent = message;
}

/** `options` are pairs of a value and its label. A list that has not changed is left alone, since it may be open. */
export function fillOptions(select, options, value) {
  const listed = JSON.stringify(options);
  if (select.listed !== listed) select.replaceChildren(...options.map(([each, label]) => new Option(label, each)));
  Object.assign(select, { listed, value });
}

/** Calls `done` when an input is left, or when the typing in it pauses, so that a reload loses none of it. */
export function afterTyping(input, done) {
  let timer = null;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(done, TYPING_PAUSE);
  });
  input.addEventListener("change", () => {
    clearTimeout(timer);
    done();
  });
}

/** `rows` are lists of cells, the first of each a heading. */
export function fillTable(table, head, rows, caption = "") {
  const row = ([first, ...rest]) =>
    el("tr", {}, el("th", { scope: "row" }, first), ...rest.map((cell) => el("td", {}, cell)));
  table.replaceChildren(
    ...(caption ? [el("caption", {}, caption)] : []),
    el("thead", {}, el("tr", {}, ...head.map((cell) => el("th", { scope: "col" }, cell)))),
    el("tbody", {}, ...rows.map(row)),
  );
}

/** A list of labelled figures, from an object. */
export function fillCounts(list, counts) {
  const item = ([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value));
  list.replaceChildren(...Object.entries(counts).map(item));
}

export const whole = (value) => Math.round(value).toLocaleString("en");
export const percent = (value) => (Number.isFinite(value) ? `${(100 * value).toFixed(1)}%` : "–");

export function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return "–";
  const extreme = value !== 0 && (Math.abs(value) < 1e-5 || Math.abs(value) >= 1e7);
  return (extreme ? value.toExponential(digits - 1).replace(/\.?0*e/, "e") : String(Number(value.toPrecision(digits)))).replace(/-/g, "−");
}

/** A value with the decimals that give `scale` about three digits. */
export function toScale(value, scale) {
  const decimals = Math.max(Math.ceil(1.6 - Math.log10(scale)), 0);
  if (!(decimals < 10 && Math.abs(value) < 1e9)) return figure(value, 5);
  return value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

/** A coordinate, with the digits that tell places in its window apart. */
export const coordinate = (value, [low, high]) =>
  Number.isInteger(value) ? figure(value, 9) : toScale(value, (high - low) / 10);

/** A canvas's context, cleared, with the screen's own resolution and `width` units across. */
export function freshContext(canvas, width = canvas.clientWidth) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(canvas.width / width, canvas.width / width);
  return context;
}

export function dot(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}
