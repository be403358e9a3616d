// The small chain that Crowd and Learn share: its presets, its weights and its proposal.

import { $, el, fillTable } from "../parts/dom.js";
import { ask, oneAtATime } from "../parts/server.js";

const STATES = "ABCDEF";
const PRESETS = {
  "Three states": ["1/5 1/2 3/10", "0 1/2 1/2, 1/2 0 1/2, 1/2 1/2 0", "metropolis"],
  "Two states, lopsided": ["4/5 1/5", "1/2 1/2, 1 0", "metropolis"],
  "Directed cycle": ["1 1 1", "0 1 0, 0 0 1, 1 0 0", "always"],
  "Lazy cycle": ["1 1 1", "1/2 1/2 0, 0 1/2 1/2, 1/2 0 1/2", "always"],
  Identity: ["1/5 1/2 3/10", "1 0 0, 0 1 0, 0 0 1", "metropolis"],
  "Two peaks on a ring": ["8 2 1 8 1 2", "0 1 0 0 0 1, 1 0 1 0 0 0, 0 1 0 1 0 0, 0 0 1 0 1 0, 0 0 0 1 0 1, 1 0 0 0 1 0", "metropolis"],
};

/** The server's exact account of the chain, with the `request` that it answers. */
export let chain = null;
let weights = [];
let proposal = [];
let changed = () => {};

export function start(listener) {
  changed = listener;
  $("preset").append(...Object.keys(PRESETS).map((name) => new Option(name)), el("option", { hidden: true }, "Your own"));
  return loadPreset();
}

function loadPreset() {
  const [target, rows, rule] = PRESETS[$("preset").value];
  weights = target.split(" ");
  proposal = rows.split(", ").map((row) => row.split(" "));
  $("chain-rule").value = rule;
  drawFields();
  return solve();
}

const solve = oneAtATime(async (stale) => {
  const request = structuredClone({ weights, proposal, rule: $("chain-rule").value });
  try {
    const answer = await ask("chain", request);
    if (stale()) return;
    chain = { ...answer, request };
    $("editor-error").textContent = "";
    changed();
  } catch (error) {
    $("editor-error").textContent = error.message;
  }
});

function edited() {
  $("preset").value = "Your own";
  solve();
}

function drawFields() {
  const names = [...STATES.slice(0, weights.length)];
  const fields = (values, label) =>
    values.map((value, j) => {
      const onchange = ({ target }) => {
        values[j] = target.value;
        edited();
      };
      return el("input", { value, onchange, ariaLabel: `${label} ${names[j]}`, autocomplete: "off" });
    });
  fillTable($("weights"), ["", ...names], [["π", ...fields(weights, "Weight of")]], "Target weights");
  const rows = proposal.map((row, i) => [names[i], ...fields(row, `Proposal from ${names[i]} to`)]);
  fillTable($("offers"), ["", ...names], rows, "Proposal, from row to column");
  $("add-state").disabled = names.length === STATES.length;
  $("remove-state").disabled = names.length === 2;
}

/** A new state is joined both ways to the one before it. */
function resize(count) {
  const joined = (i, j) => (Math.abs(i - j) === 1 ? "1/2" : "0");
  weights = Array.from({ length: count }, (_, i) => weights[i] ?? weights.at(-1));
  proposal = weights.map((_, i) => weights.map((_, j) => proposal[i]?.[j] ?? joined(i, j)));
  drawFields();
  edited();
}

$("preset").onchange = loadPreset;
$("chain-rule").onchange = solve;
$("add-state").onclick = () => resize(weights.length + 1);
$("remove-state").onclick = () => resize(weights.length - 1);
