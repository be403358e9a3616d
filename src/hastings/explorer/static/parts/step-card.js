// One step, in the numbers that the engine decided it by.

import { el, figure, toScale } from "./dom.js";

const ALWAYS = {
  forced: "The new value is drawn by the move itself. In a Gibbs step that is the exact conditional, whose Hastings " +
    "term cancels the target ratio, so the step is always accepted.",
  cycle: "A step of this move is several updates in turn, each with its own candidate and its own uniform draw.",
};

/** A number from its logarithm, which may lie beyond the range of floats. */
function fromLog(log) {
  if (log === null || log < -1e299) return "0";
  return Math.abs(log) < 700 ? figure(Math.exp(log)) : `exp(${toScale(log, 1)})`;
}

function term(id, value, name, formula) {
  return el("div", {}, el("b", { id }, value), el("small", {}, name), el("small", {}, formula));
}

export function explainStep(card, last, show) {
  if (!last) {
    const words = "The robot proposes a candidate, weighs it against where it stands, and lets a uniform draw " +
      "decide. Press One step to see the numbers.";
    card.replaceChildren(el("p", { className: "lede" }, words));
    return;
  }
  const [from, candidate] = [el("b", {}, show(last.from)), el("b", { id: "candidate" }, show(last.candidate))];
  const move = el("p", { className: "move" }, "From ", from, last.kind in ALWAYS ? " to " : " to the candidate ", candidate);
  const [here, there] = last.log_densities.map((log, k) => el("b", { id: ["density-old", "density-new"][k] }, fromLog(log)));
  const densities = el("p", { className: "move" }, "π(old) = ", here, " and π(new) = ", there, ", up to a constant");
  if (last.kind in ALWAYS) {
    card.replaceChildren(move, densities, el("p", { className: "lede" }, ALWAYS[last.kind]));
    return;
  }
  const sum = el(
    "div",
    { className: "sum" },
    term("target-ratio", fromLog(last.log_target_ratio), "target ratio", "π(new) / π(old)"),
    "×",
    term("hastings-term", last.kind === "impossible" ? "–" : fromLog(last.log_hastings_term), "Hastings term", "q(back) / q(forth)"),
    "→",
    term("chance", figure(last.chance), "chance to accept", last.kind === "barker" ? "r / (1 + r)" : "min(1, r)"),
  );
  const gauge = el(
    "div",
    { className: "gauge" },
    el("div", { className: "chance", style: `width: ${100 * last.chance}%` }),
    el("div", { className: "uniform", style: `left: ${100 * last.uniform}%` }),
  );
  const outcome = el(
    "p",
    { className: "outcome" },
    "The uniform draw ",
    el("b", { id: "uniform" }, last.uniform.toFixed(3)),
    last.accepted ? " is below it: " : " is above it: ",
    el("b", { id: "outcome", className: last.accepted ? "good" : "bad" }, last.accepted ? "accepted" : "rejected"),
    last.accepted ? "." : ", so it stays.",
  );
  card.replaceChildren(move, densities, sum, gauge, outcome);
}
