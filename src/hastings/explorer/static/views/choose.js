// Choose: the target and the move that Walk, Tune and Break it share.

import { $, el } from "../parts/dom.js";
import { ask, oneAtATime } from "../parts/server.js";

/** The server's description of the chosen target. */
export let picture = null;
let targets = [];
let accepted = {};
let pending = {};
let width = 1;
let changed = () => {};

export const proposal = () => picture.proposals.find(({ value }) => value === $("proposal").value);

/** Everything that the server needs to know of the choices. */
export function setup() {
  const [boundary, rule, seed] = [$("boundary").value, $("rule").value, $("seed").valueAsNumber];
  return { ...accepted, proposal: $("proposal").value, width, boundary, rule, seed };
}

/** The width to mark beside the robot, where it is a distance from it. */
export const reach = () => (proposal().walk ? width : 0);

export async function start(listener) {
  changed = listener;
  targets = await ask("targets");
  for (const label of new Set(targets.map(({ group }) => group))) {
    const options = targets.filter(({ group }) => group === label).map((entry) => new Option(entry.label, entry.value));
    $("target").append(el("optgroup", { label }, ...options));
  }
  $("seed").value = new URLSearchParams(location.search).get("seed") ?? Math.floor(Math.random() * 10000);
  await load({ target: targets[0].value === "model" ? "model" : "two-peaks" });
}

/** Sets the controls as a user would. */
export async function load({ target, ...move }) {
  $("target").value = target;
  pickTarget();
  pending = move;
  await fetchPicture();
}

function pickTarget() {
  const { bounds, fixed, value } = targets.find((entry) => entry.value === $("target").value);
  [$("low").value, $("high").value] = bounds;
  $("bounds").hidden = fixed;
  $("formula-form").hidden = value !== "formula";
  $("across").replaceChildren();
  $("up").replaceChildren();
}

const fetchPicture = oneAtATime(async (stale) => {
  const side = (id) => ($(id).value === "" ? null : $(id).valueAsNumber);
  const request = { target: $("target").value, low: side("low"), high: side("high") };
  if (request.target === "formula") Object.assign(request, { formula: $("formula").value, log: $("log").checked });
  const sameTarget = request.target === accepted.target && request.formula === accepted.formula;
  Object.assign(request, { across: Number($("across").value || 0), up: Number($("up").value || 1) });
  try {
    const answer = await ask("target", request);
    if (stale()) return;
    [picture, accepted] = [answer, request];
    $("choose-error").textContent = "";
    showPicture(sameTarget);
  } catch (error) {
    $("choose-error").textContent = error.message;
  }
});

function showPicture(sameTarget) {
  const before = $("proposal").value;
  const wanted = pending.proposal ?? (picture.proposals[0].value === "own" && !sameTarget ? "own" : before);
  $("proposal").replaceChildren(...picture.proposals.map(({ label, value }) => new Option(label, value, false, value === wanted)));
  $("axes").hidden = picture.names.length < 3;
  ["across", "up"].forEach((id, k) => {
    if (!$("axes").hidden) $(id).replaceChildren(...picture.names.map((name, j) => new Option(name, j, false, j === picture.axes[k])));
  });
  $("width-label").textContent = picture.relative ? "Width, in sd" : "Proposal width";
  $("note").textContent = picture.note;
  if (pending.proposal) [$("boundary").value, $("rule").value] = [pending.boundary ?? "reject", "metropolis"];
  const kept = sameTarget && before === $("proposal").value ? width : undefined;
  pickProposal(pending.width ?? kept);
  pending = {};
}

function pickProposal(given = proposal().width) {
  const { hint, sized, walk, value } = proposal();
  const ends = picture.bounds.filter((side) => side !== null).length;
  $("proposal-hint").textContent = hint;
  $("width-field").hidden = !sized;
  $("rule").disabled = value === "own";
  $("boundary").disabled = !walk || !ends;
  $("boundary").querySelector("[value=wrap]").disabled = ends < 2;
  if ($("boundary").disabled || $("boundary").selectedOptions[0].disabled) $("boundary").value = "reject";
  setWidth(given);
}

function setWidth(value) {
  const usual = proposal().width;
  width = Number(Math.min(Math.max(value, usual / 900), usual * 90).toPrecision(3));
  $("width").value = $("width-slider").ariaValueText = width;
  $("width-slider").value = Math.log10(width / usual);
  changed();
}

$("target").onchange = () => load({ target: $("target").value });
$("formula-form").onsubmit = (event) => {
  event.preventDefault();
  fetchPicture();
};
for (const id of ["low", "high", "log", "across", "up"]) $(id).onchange = fetchPicture;
for (const id of ["boundary", "rule", "seed"]) $(id).onchange = () => changed();
$("proposal").onchange = () => pickProposal();
$("width").onchange = () => setWidth($("width").valueAsNumber > 0 ? $("width").valueAsNumber : width);
$("width-slider").oninput = () => setWidth(proposal().width * 10 ** $("width-slider").valueAsNumber);
