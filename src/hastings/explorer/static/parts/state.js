// Everything that the user has chosen or typed. The address is its only store, so reload, Back and links all work.

import { $ } from "./dom.js";

const text = (usual = null) => ({ usual, read: (given) => given });
const oneOf = (...options) => ({
  usual: options[0],
  wanted: `one of ${options.filter(Boolean).join(", ")}`,
  read: (given) => options.find((option) => option === given),
});
/** A comma is a decimal mark, except where it could mark thousands. */
const toNumber = (given) => (/^\s*$|[1-9]\d*,\d{3}\b/.test(given) ? NaN : Number(given.replace(",", ".").replace("−", "-")));
const number = (usual, wanted, allowed) => ({
  usual,
  wanted,
  read: (given) => [toNumber(given)].find((value) => Number.isFinite(value) && allowed(value)),
});
const whole = (usual, most) =>
  number(usual, `a whole number from 0 to ${most.toLocaleString("en")}`, (value) => Number.isInteger(value) && value >= 0 && value <= most);
const flag = { usual: false, wanted: "true or false", read: (given) => (["true", "false"].includes(given) ? given === "true" : undefined) };
const side = { ...number(null, "a number, or empty", () => true), open: "" };

/** A usual value of null is for the target or chain to settle. A key that ends in a dot takes a name, as in `low.x`. */
const KEYS = new Map(
  Object.entries({
    view: oneOf("walk", "tune", "break", "crowd", "learn"),
    target: text(),
    formula: text("exp(-x^2/4) * (1.3 + sin(3*x))"),
    log: flag,
    "low.": side,
    "high.": side,
    across: text(),
    up: text(),
    proposal: text(),
    width: number(null, "a positive number", (value) => value > 0),
    boundary: oneOf("reject", "reflect", "wrap", "redraw"),
    rule: oneOf("metropolis", "barker"),
    start: oneOf(null, "mass", "init"),
    seed: whole(null, 2 ** 32),
    speed: whole(4, 10),
    "burn-in": whole(40, 1e6),
    drop_term: flag,
    accepted_only: flag,
    drop_correction: flag,
    chain: text("three-states"),
    weights: text(),
    offers: text(),
    "chain-rule": oneOf(null, "metropolis", "barker", "omit", "always"),
    pair: text(),
    turn: whole(0, 2 ** 32),
    "answer.": text(),
  }),
);
const FRESH_SEED = Math.floor(Math.random() * 10000);

let values = new Map();
let listener = () => {};
const bound = new Set();
const kind = (key) => KEYS.get(key.replace(/\..+/, "."));

export const get = (key) => values.get(key) ?? kind(key).usual;

/** The values under a key such as `low`, by what follows its dot. */
export const under = (key) =>
  new Map([...values].filter(([name]) => name.startsWith(`${key}.`)).map(([name, value]) => [name.slice(key.length + 1), value]));

/** Changes that remove them. */
export const without = (key) => Object.fromEntries([...under(key).keys()].map((name) => [`${key}.${name}`, null]));

/** Takes the changes as a step that Back undoes. A value of null removes its key. */
export function set(changes, trail = history.state) {
  preview(changes);
  if (address() !== location.href) history.pushState(trail, "", address());
  listener();
}

/** Takes the changes and leaves the address for later, since a browser ignores one that changes at the pace of a drag. */
function preview(changes) {
  $("notice").textContent = "";
  for (const [key, value] of Object.entries(changes)) take(key, value);
}

/** Fills in a value, or replaces one that cannot be used and says why. It is no step for Back. */
export function amend(key, value, why = "") {
  take(key, value);
  if (why) $("notice").append(`${why} `);
  history.replaceState(history.state, "", address());
}

export const quoted = (value) => `“${String(value).slice(0, 40)}”`;

function take(key, given) {
  const { usual, wanted, read, open } = kind(key);
  const value = given === null || given === open ? given : read(String(given));
  if (value === undefined) $("notice").append(`The ${key} must be ${wanted}, so ${quoted(given)} was not used. `);
  else if (value === null || value === usual) values.delete(key);
  else values.set(key, value);
}

function address() {
  const query = new URLSearchParams([...values].filter(([key]) => key !== "view"));
  return new URL(`?${String(query).replace(/%2F|%3B/g, decodeURIComponent)}#${get("view")}`, location).href;
}

function readAddress() {
  values = new Map([["seed", FRESH_SEED]]);
  const given = [...new URLSearchParams(location.search), ["view", location.hash.slice(1) || null]];
  preview(Object.fromEntries(given.filter(([key]) => kind(key))));
  for (const [key] of given) if (!kind(key)) $("notice").append(`The address has ${quoted(key)}, which is no setting. `);
  history.replaceState(history.state, "", address());
  listener();
}

/** Shows a value in a control, but spares what is being typed there unless the value is new. */
export function show(control, value) {
  if (control.shown !== value) control[control.type === "checkbox" ? "checked" : "value"] = control.shown = value;
}

/** Ties the controls to the keys that are their ids. */
export function bind(...ids) {
  for (const id of ids) {
    const control = $(id);
    control.onchange = () => set({ [id]: control.type === "checkbox" ? control.checked : control.value });
    bound.add(control);
  }
}

/** Follows a slider as it is dragged. `changes()` gives what its position stands for. */
export function slide(slider, changes) {
  slider.onchange = () => set(changes());
  slider.oninput = () => {
    preview(changes());
    listener();
  };
}

export function start(changed) {
  listener = () => {
    for (const control of bound) show(control, get(control.id));
    changed();
  };
  addEventListener("change", ({ target }) => delete target.shown, true);
  addEventListener("popstate", readAddress);
  readAddress();
}
