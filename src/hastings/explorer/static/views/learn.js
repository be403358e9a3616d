// Learn: the proof of detailed balance in the current chain's numbers, and questions to practise on.

import { $, el, report } from "../parts/dom.js";
import { ask } from "../parts/server.js";
import * as editor from "./editor.js";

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

let seed = null;

export function refresh() {
  const { states, offered } = editor.chain;
  const chosen = $("pair").value;
  const pairs = states.flatMap((_, i) => states.map((_, j) => [i, j]).slice(i + 1));
  const linked = pairs.filter(([i, j]) => offered[i][j].value || offered[j][i].value);
  const option = ([i, j]) => new Option(`${states[i]} and ${states[j]}`, [i, j], false, `${i},${j}` === chosen);
  $("pair").replaceChildren(...(linked.length ? linked : pairs).map(option));
  drawProof();
  if (seed === null) newQuestions();
}

function drawProof() {
  const { states, target, proposal, offered, acceptance, flows, inflow, request } = editor.chain;
  const rule = RULES[request.rule];
  const [a, b] = $("pair").value.split(",").map(Number);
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

async function newQuestions() {
  seed = seed === null ? $("seed").valueAsNumber || 0 : seed + 1;
  const questions = await ask("questions", { seed }).catch((error) => report(error.message));
  if (questions) $("questions").replaceChildren(...questions.map(drawQuestion));
}

/** A decimal, a fraction or a percentage. */
function readNumber(text) {
  const [, top, bottom = 1, hundredths] = text.replace(",", ".").match(/^\s*([\d.]+)\s*(?:\/\s*([\d.]+))?\s*(%)?\s*$/) ?? [];
  return top / bottom / (hundredths ? 100 : 1);
}

function drawQuestion({ text, options, answer, shown, reason }, number) {
  const [status, form] = [el("p", { role: "status" }), el("form")];
  const mark = (right) => {
    const words = right ? "Right. " : `Not quite: it is ${options ? `“${shown}”` : shown}. `;
    status.replaceChildren(el("b", { className: right ? "good" : "bad" }, words), reason);
  };
  if (options) form.append(...options.map((option, value) => el("button", { value, ariaPressed: "false" }, option)));
  else form.append(el("input", { ariaLabel: `Answer ${number + 1}`, placeholder: "like 2/5 or 0.4" }), el("button", {}, "Check"));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (options) {
      for (const button of form.elements) button.ariaPressed = String(button === event.submitter);
      return mark(Number(event.submitter.value) === answer);
    }
    const given = readNumber(form.elements[0].value);
    if (!Number.isFinite(given)) return status.replaceChildren("Write a number, such as 2/5, 0.4 or 40%.");
    mark(Math.abs(given - answer) <= Math.min(0.00501, 0.05 * answer));
  };
  return el("li", {}, el("p", {}, text), form, status);
}

$("pair").onchange = drawProof;
$("new-questions").onclick = newQuestions;
