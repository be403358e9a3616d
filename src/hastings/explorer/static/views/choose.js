// Choose: the target and the move that Walk, Tune and Break it share.

import { $, el, fillOptions } from "../parts/dom.js";
import { recall } from "../parts/server.js";
import * as state from "../parts/state.js";

/** The widths that the server takes, as multiples of the usual one, less a margin for rounding. */
const [NARROWEST, WIDEST] = [1 / 900, 90];
const SIDES = { low: "Lowest", high: "Highest" };

const rounded = (width) => Number(width.toPrecision(3));
let usualWidth = 1;

/** The changes that leave nothing over from the last target. */
export const afresh = () => ({ width: null, across: null, up: null, start: null, ...state.without("low"), ...state.without("high") });

/** The server's `picture` of the target, the `proposal` among its own, and the `setup` that requests carry. */
export async function resolve(stale) {
  const targets = await recall("targets");
  if (stale()) return null;
  const request = showTarget(targets);
  try {
    const variables = await recall("variables", request);
    if (stale()) return null;
    Object.assign(request, { bounds: showBounds(variables), across: 0, up: 1 });
    const { names } = await recall("target", request);
    if (stale()) return null;
    const subject = JSON.stringify(request);
    Object.assign(request, showAxes(names));
    const picture = await recall("target", request);
    if (stale()) return null;
    $("choose-error").textContent = "";
    $("note").textContent = picture.note;
    $("density").textContent = picture.formula ? `π ∝ ${picture.formula}` : "";
    const proposal = showProposal(picture);
    const start = state.get("start") ?? (picture.from_file ? "mass" : "init");
    fillOptions($("start"), [["mass", "on the mass"], ["init", picture.from_file ? "at the file's init" : "far out"]], start);
    const move = { proposal: proposal.value, width: showWidth(proposal), boundary: showBoundary(picture, proposal) };
    return { subject, picture, proposal, setup: { ...request, ...move, rule: state.get("rule"), start, seed: state.get("seed") } };
  } catch (error) {
    $("choose-error").textContent = error.message;
    $("note").textContent = $("density").textContent = "";
    return null;
  }
}

/** The state's value if it is among the options, or else the usual one. */
function settle(key, options, usual, refusal) {
  const given = state.get(key);
  if (options.includes(given)) return given;
  if (given !== null) state.amend(key, null, `${refusal} ${state.quoted(given)}.`);
  return usual;
}

function showTarget(targets) {
  const names = targets.map(({ value }) => value);
  const target = settle("target", names, names.includes("model") ? "model" : "two-peaks", "There is no target");
  if (!state.get("target")) state.amend("target", target);
  for (const label of $("target").length ? [] : new Set(targets.map(({ group }) => group))) {
    const options = targets.filter(({ group }) => group === label).map((entry) => new Option(entry.label, entry.value));
    $("target").append(el("optgroup", { label }, ...options));
  }
  $("target").value = target;
  $("formula-form").hidden = target !== "formula";
  return target === "formula" ? { target, formula: state.get("formula"), log: state.get("log") } : { target };
}

function showBounds(variables) {
  const field = (name, side) => {
    const onchange = ({ target }) => state.set({ [`${side}.${name}`]: target.value.trim() });
    return el("label", {}, `${SIDES[side]} ${name}`, el("input", { id: `${side}.${name}`, placeholder: "none", onchange }));
  };
  if ($("bounds").variables !== variables) {
    $("bounds").replaceChildren(...variables.flatMap(({ name }) => Object.keys(SIDES).map((side) => field(name, side))));
    Object.assign($("bounds"), { variables, hidden: !variables.length });
  }
  const read = (variable, side) => {
    const value = state.get(`${side}.${variable.name}`) ?? variable[side] ?? "";
    state.show($(`${side}.${variable.name}`), value);
    return value === "" ? null : value;
  };
  return Object.fromEntries(variables.map((variable) => [variable.name, { low: read(variable, "low"), high: read(variable, "high") }]));
}

function showAxes(names) {
  $("axes").hidden = names.length < 3;
  if ($("axes").hidden) return {};
  const across = settle("across", names, names[0], "There is no parameter");
  const others = names.filter((name) => name !== across);
  const up = settle("up", others, others[0], "There is no second parameter");
  const options = names.map((name) => [name, name]);
  fillOptions($("across"), options, across);
  fillOptions($("up"), options, up);
  // Taking the other axis's parameter swaps the two.
  $("across").onchange = ({ target: { value } }) => state.set({ across: value, up: value === up ? across : up });
  $("up").onchange = ({ target: { value } }) => state.set({ up: value, across: value === across ? up : across });
  return { across: names.indexOf(across), up: names.indexOf(up) };
}

function showProposal({ proposals, relative }) {
  const names = proposals.map(({ value }) => value);
  const name = settle("proposal", names, names[0], "This target has no proposal");
  const proposal = proposals[names.indexOf(name)];
  fillOptions($("proposal"), proposals.map(({ value, label }) => [value, label]), name);
  $("proposal-hint").textContent = proposal.hint;
  $("width-label").textContent = relative && name !== "log-normal" ? "Width, in sd" : "Width";
  $("rule").disabled = name === "own";
  return proposal;
}

function showWidth({ width: usual, sized }) {
  const given = state.get("width") ?? rounded(usual);
  const [least, most] = [rounded(usual * NARROWEST), rounded(usual * WIDEST)];
  const width = Math.min(Math.max(given, least), most);
  if (width !== given) state.amend("width", width, `The width here must be from ${least} to ${most}, so it is ${width}.`);
  usualWidth = usual;
  $("width-field").hidden = !sized;
  state.show($("width"), width);
  Object.assign($("width-slider"), { value: Math.log10(width / usual), ariaValueText: width });
  return width;
}

function showBoundary({ bounded, wraps }, { walk }) {
  const control = $("boundary");
  control.disabled = !walk || !bounded;
  control.querySelector("[value=wrap]").disabled = !wraps;
  control.value = state.get("boundary");
  if (control.disabled || control.selectedOptions[0].disabled) control.value = "reject";
  return control.value;
}

state.bind("formula", "log", "rule", "seed");
state.slide($("width-slider"), () => ({ width: rounded(usualWidth * 10 ** $("width-slider").valueAsNumber) }));
for (const id of ["width", "boundary", "start"]) $(id).onchange = () => state.set({ [id]: $(id).value });
$("target").onchange = () => state.set({ ...afresh(), target: $("target").value });
$("proposal").onchange = () => state.set({ proposal: $("proposal").value, width: null });
$("formula").onchange = $("formula-form").onsubmit = (event) => {
  event.preventDefault();
  const formula = $("formula").value;
  state.set(formula === state.get("formula") ? {} : { formula, width: null });
};
