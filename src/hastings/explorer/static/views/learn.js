// Learn: the proof of detailed balance in the current chain's numbers, and questions to practise on.

import { $, el, fillOptions } from "../parts/dom.js";
import * as state from "../parts/state.js";
import { showQuiz } from "./quiz.js";

/** For each rule: how it accepts, and what that makes of the two flows. */
const RULES = {
  metropolis: {
    accept: "The larger offer is cut down to the size of the smaller, which is taken whole.",
    alpha: "α(x→y) = min(1, r),  r = π(y) q(x|y) / π(x) q(y|x)",
    balance: "Swap x and y in this product, and nothing changes. That is detailed balance.",
    flow: "π(x) q(y|x) α(x→y) = min(π(x) q(y|x), π(y) q(x|y))",
  },
  barker: {
    accept: "Both offers are cut down, and the larger one more.",
    alpha: "α(x→y) = r / (1 + r),  r = π(y) q(x|y) / π(x) q(y|x)",
    balance: "Call the two offers a and b. Swap them, and nothing changes. That is detailed balance.",
    flow: "π(x) q(y|x) α(x→y) = ab / (a + b)",
  },
  omit: {
    accept: "This chain accepts by the target ratio alone, and leaves out the proposal's part of the offers.",
    alpha: "α(x→y) = min(1, π(y) / π(x))",
    balance: "This is the same both ways only where the proposal is symmetric.",
    flow: "π(x) q(y|x) α(x→y) = q(y|x) min(π(x), π(y))",
  },
  always: {
    accept: "This chain accepts every proposal, so nothing evens out the offers.",
    alpha: "α(x→y) = 1",
    balance: "This is the same both ways only if the proposal was in balance already.",
    flow: "π(x) q(y|x) α(x→y) = π(x) q(y|x)",
  },
};

export function show(chain, stale) {
  const { states, offered } = chain;
  const pairs = states.flatMap((_, i) => states.map((_, j) => [i, j]).slice(i + 1));
  const linked = pairs.filter(([i, j]) => offered[i][j].value || offered[j][i].value);
  const options = (linked.length ? linked : pairs).map(([i, j]) => [states[i] + states[j], `${states[i]} and ${states[j]}`]);
  const [pair] = options.find(([name]) => name === state.get("pair")) ?? options[0];
  fillOptions($("pair"), options, pair);
  drawProof(chain, ...[...pair].map((name) => states.indexOf(name)));
  return showQuiz(chain, stale);
}

function drawProof({ states, target, proposal, offered, acceptance, flows, inflow, request }, a, b) {
  const rule = RULES[request.rule];
  const bothWays = (write) => [write(a, b, states[a], states[b]), write(b, a, states[b], states[a])];
  const verdict = (holds, yes, no) => el("b", { className: holds ? "good" : "bad" }, holds ? yes : no);
  const arrivals = (k) => [
    `into ${states[k]}: ${flows.map((row) => row[k].text).join(" + ")} = ${inflow[k].text} `,
    verdict(inflow[k].value === target[k].value, `= π(${states[k]})`, `≠ π(${states[k]})`),
  ];
  const steps = [
    [
      "What the proposal offers",
      "Spread a crowd in the target's proportions π, and let each walker propose. The offers each way may differ.",
      "share offered x→y = π(x) q(y|x)",
      bothWays((i, j, x, y) => [`π(${x}) q(${y}|${x}) = ${target[i].text} × ${proposal[i][j].text} = ${offered[i][j].text}`]),
    ],
    [
      "What is accepted",
      rule.accept,
      rule.alpha,
      bothWays((i, j, x, y) => [proposal[i][j].value ? `α(${x}→${y}) = ${acceptance[i][j].text}` : `${x} never proposes ${y}`]),
    ],
    [
      "The flow each way",
      `The flow is the offer times the chance to accept. ${rule.balance}`,
      rule.flow,
      bothWays((i, j, x, y) => [
        `${x}→${y}: ${offered[i][j].text} × ${acceptance[i][j].text} = ${flows[i][j].text} `,
        i === b ? verdict(flows[i][j].value === flows[j][i].value, "(equal)", "(not equal)") : "",
      ]),
    ],
    [
      "Add up the flows",
      "Sum all that arrives at y, with those who stay. If each flow equals the flow back, the crowd keeps its shape.",
      "Σₓ π(x) P(x, y) = Σₓ π(y) P(y, x) = π(y)",
      [arrivals(a), arrivals(b)],
    ],
  ];
  const item = ([title, words, general, lines]) => {
    const worked = el("div", { className: "worked" }, el("p", { className: "general" }, general));
    worked.append(...lines.map((parts) => el("p", {}, ...parts)));
    return el("li", {}, el("h3", {}, title), el("p", {}, words), worked);
  };
  $("proof").replaceChildren(...steps.map(item));
}

$("pair").onchange = () => state.set({ pair: $("pair").value });
