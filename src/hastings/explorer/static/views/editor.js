// The small chain that Crowd and Learn share: its presets, its weights and its proposal.

import { $, afterTyping, el, fillOptions, fillTable } from "../parts/dom.js";
import { recall } from "../parts/server.js";
import * as state from "../parts/state.js";

const STATES = "ABCDEF";
/** What parts the cells and the rows of a chain in the address. */
const [CELL, ROW] = ["_", ";"];
const PRESETS = new Map([
  ["three-states", ["Three states", "1/5_1/2_3/10", "0_1/2_1/2;1/2_0_1/2;1/2_1/2_0"]],
  ["two-states", ["Two states, lopsided", "4/5_1/5", "1/2_1/2;1_0"]],
  ["cycle", ["Directed cycle", "1_1_1", "0_1_0;0_0_1;1_0_0", "always"]],
  ["lazy-cycle", ["Lazy cycle", "1_1_1", "1/2_1/2_0;0_1/2_1/2;1/2_0_1/2", "always"]],
  ["identity", ["Identity", "1/5_1/2_3/10", "1_0_0;0_1_0;0_0_1"]],
  ["ring", ["Two peaks on a ring", "8_2_1_8_1_2", "0_1/2_0_0_0_1/2;1/2_0_1/2_0_0_0;0_1/2_0_1/2_0_0;0_0_1/2_0_1/2_0;0_0_0_1/2_0_1/2;1/2_0_0_0_1/2_0"]],
]);
const CHAIN_KEYS = ["chain", "weights", "offers", "chain-rule"];
const MOST_UNDONE = 100;

/** The inputs and the sums on screen. The first row is the weights, and the others the proposal. */
let inputs = [];
let sums = [];

/** The chains that Undo goes back through. They ride with the browser's history, so a reload keeps them. */
const earlier = () => history.state ?? [];

/** The state's chain, as rows of text, and its rule. Your own stays in the state while a preset is shown. */
function current() {
  const own = ["Your own", state.get("weights") ?? "", state.get("offers") ?? ""];
  const [, weights, offers, usualRule = "metropolis"] = PRESETS.get(state.get("chain")) ?? own;
  return { rows: [weights, ...offers.split(ROW)].map((row) => row.split(CELL)), rule: state.get("chain-rule") ?? usualRule };
}

/** The server's exact account of the chain, with the `request` that it answers. */
export async function resolve(stale) {
  mendChoice();
  const { rows, rule } = current();
  showCells(rows, rule);
  const request = { weights: rows[0], proposal: rows.slice(1), rule };
  const chain = await recall("chain", request);
  if (stale()) return null;
  showFindings(chain);
  return chain.faults.length ? null : Object.assign(chain, { request });
}

function mendChoice() {
  const [name, { rows }] = [state.get("chain"), current()];
  const count = rows.length - 1;
  if (name !== "own" && !PRESETS.has(name)) state.amend("chain", null, `There is no chain ${state.quoted(name)}.`);
  else if (count < 2 || count > STATES.length || rows.some((row) => row.length !== count)) {
    state.amend("chain", null, `A chain needs 2 to ${STATES.length} weights, and as many rows and columns of offers.`);
  }
}

function showCells(rows, rule) {
  const options = [...PRESETS].map(([name, [label]]) => [name, label]);
  fillOptions($("preset"), state.get("weights") === null ? options : [...options, ["own", "Your own"]], state.get("chain"));
  $("chain-rule").value = rule;
  if (inputs.length !== rows.length) buildCells([...STATES.slice(0, rows[0].length)]);
  rows.forEach((row, i) => row.forEach((text, j) => state.show(inputs[i][j], text)));
  inputs.flat().forEach(fit);
  $("add-state").disabled = rows[0].length === STATES.length;
  $("remove-state").disabled = rows[0].length === 2;
  $("undo").disabled = !earlier().length;
}

const fit = (input) => input.style.setProperty("--letters", input.value.length);

function buildCells(names) {
  const input = (i, j) => {
    const ariaLabel = i ? `Proposal from ${names[i - 1]} to ${names[j]}` : `Weight of ${names[j]}`;
    const cell = el("input", { ariaLabel, size: 1, autocomplete: "off", oninput: () => fit(cell) });
    afterTyping(cell, () => {
      const { rows } = current();
      const text = cell.value.replaceAll(CELL, " ").replaceAll(ROW, " ");
      if (text !== rows[i][j]) edit(rows.with(i, rows[i].with(j, text)));
    });
    return cell;
  };
  inputs = ["π", ...names].map((_, i) => names.map((_, j) => input(i, j)));
  sums = inputs.map(() => el("span"));
  const head = ["", ...names, "sum"];
  fillTable($("weights"), head, [["π", ...inputs[0], sums[0]]], "Target weights");
  fillTable($("offers"), head, names.map((name, i) => [name, ...inputs[i + 1], sums[i + 1]]), "Proposal, from row to column");
}

function showFindings(chain) {
  const faulty = (i, j) => chain.faults.some(({ row, columns }) => row === i && columns.includes(j));
  inputs.forEach((row, i) => row.forEach((input, j) => (input.ariaInvalid = String(faulty(i, j)))));
  const scaled = (i) => i > 0 && (chain.sums?.[i] ?? "1") !== "1";
  sums.forEach((sum, i) => Object.assign(sum, { textContent: chain.sums?.[i] ?? "", className: scaled(i) ? "scaled" : "" }));
  $("editor-error").textContent = chain.faults[0]?.message ?? "";
  if (chain.faults.length) $("cells").open = true;
  const remarks = (chain.states ?? []).flatMap((name, k) => [
    scaled(k + 1) && `Row ${name} sums to ${chain.sums[k + 1]}, not 1, so each of its entries is divided by that.`,
    state.get("chain") === "own" && !chain.proposal.some((row, i) => i !== k && row[k].value) && `No other state proposes ${name}.`,
  ]);
  $("remarks").textContent = remarks.filter(Boolean).join(" ");
}

function change(changes) {
  const before = Object.fromEntries(CHAIN_KEYS.map((key) => [key, state.get(key)]));
  state.set(changes, [...earlier(), before].slice(-MOST_UNDONE));
}

function edit(rows) {
  const [weights, ...offers] = rows.map((row) => row.join(CELL));
  change({ chain: "own", weights, offers: offers.join(ROW), "chain-rule": current().rule });
}

/** The new state proposes the one before it. No other row changes, so none proposes the new state yet. */
function addState() {
  const [weights, ...offers] = current().rows;
  const last = [...weights.map((_, j) => (j === weights.length - 1 ? "1" : "0")), "0"];
  edit([[...weights, weights.at(-1)], ...offers.map((row) => [...row, "0"]), last]);
}

$("preset").onchange = () => change({ chain: $("preset").value, "chain-rule": null });
$("chain-rule").onchange = () => change({ "chain-rule": $("chain-rule").value });
$("add-state").onclick = addState;
$("remove-state").onclick = () => edit(current().rows.slice(0, -1).map((row) => row.slice(0, -1)));
$("undo").onclick = () => state.set(earlier().at(-1), earlier().slice(0, -1));
