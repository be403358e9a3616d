// The questions of Learn. The server marks them, and the state holds the latest two tries at each.

import { $, el } from "../parts/dom.js";
import { recall } from "../parts/server.js";
import * as state from "../parts/state.js";

const BETWEEN_TRIES = "_";
const MARKS = { right: ["good", "Right. "], wrong: ["bad", "Not quite. "] };

/** The items on screen, by their question's key. One that stays keeps its focus, and what is typed in it. */
let items = new Map();

const tries = (key) => state.get(`answer.${key}`)?.split(BETWEEN_TRIES).slice(-2) ?? [];

export async function showQuiz(chain, stale) {
  const answers = Object.fromEntries([...state.under("answer").keys()].map((key) => [key, tries(key)]));
  const { turns, questions } = await recall("questions", { ...chain.request, turn: state.get("turn"), answers });
  if (stale()) return;
  const same = questions.length === items.size && questions.every(({ key }) => items.has(key));
  items = new Map(questions.map((question, k) => [question.key, (same && items.get(question.key)) || buildItem(question, k)]));
  if (!same) $("questions").replaceChildren(...items.values());
  questions.forEach(showMark);
  $("new-questions").disabled = turns < 2;
  $("clear-answers").disabled = !Object.keys(answers).length;
}

function buildItem({ key, text, options }, number) {
  const controls = options.length
    ? options.map((option) => el("button", { value: option }, option))
    : [el("input", { ariaLabel: `Answer ${number + 1}`, placeholder: "like 2/5 or 0.4" }), el("button", {}, "Check")];
  const onsubmit = (event) => {
    event.preventDefault();
    const given = options.length ? event.submitter.value : controls[0].value.replaceAll(BETWEEN_TRIES, " ");
    // Only a wrong answer counts as a try, so a slip of the keys does not bring the solution nearer.
    const counted = item.dataset.mark === "wrong" ? tries(key) : tries(key).slice(0, -1);
    if (given !== tries(key).at(-1)) state.set({ [`answer.${key}`]: [...counted.slice(-1), given].join(BETWEEN_TRIES) });
  };
  const item = el("li", {}, el("p", {}, text), el("form", { onsubmit }, ...controls), el("p", { role: "status" }));
  return item;
}

function showMark({ key, options, mark, words }) {
  const [item, latest] = [items.get(key), tries(key).at(-1) ?? ""];
  if (options.length) for (const button of item.querySelectorAll("button")) button.ariaPressed = String(button.value === latest);
  else state.show(item.querySelector("input"), latest);
  item.dataset.mark = mark;
  const [className, verdict = ""] = MARKS[mark] ?? [];
  item.querySelector("[role=status]").replaceChildren(...(mark ? [el("b", { className }, verdict), words] : []));
}

$("new-questions").onclick = () => state.set({ turn: state.get("turn") + 1 });
$("clear-answers").onclick = () => state.set(state.without("answer"));
