// Asking the server, which does all the sampling and all the solving.

import { $ } from "./dom.js";

const DOING = {
  target: "Finding where the mass lies",
  tuning: "Trying each width",
  law: "Solving the exact chain",
};
const [OVERDUE, RETRY] = [1500, 1000];
const MOST_CRASHES = 3;
const REMEMBERED = 30;

const overdue = new Set();
const failing = new Set();
const answers = new Map();

/** An answer depends on its request alone, so one that fails is safely sent again, for as long as the server is away. */
export async function ask(question, body = {}) {
  const request = { question, body: JSON.stringify(body) };
  const timer = setTimeout(() => showWaiting(overdue.add(request)), OVERDUE);
  try {
    for (let crashes = 0; ; ) {
      const { answer, error, status } = await post(request);
      if (status && (status < 500 || ++crashes === MOST_CRASHES)) {
        if (error) throw new Error(error);
        return answer;
      }
      showWaiting(failing.add(request));
      await new Promise((done) => setTimeout(done, RETRY));
    }
  } finally {
    clearTimeout(timer);
    overdue.delete(request);
    failing.delete(request);
    showWaiting();
  }
}

async function post({ question, body }) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  try {
    const response = await fetch(`/api/${question}`, request);
    const { status, statusText } = response;
    return { status, ...(await response.json().catch(() => ({ error: `The server says: ${status} ${statusText}.` }))) };
  } catch {
    return {};
  }
}

function showWaiting() {
  const [oldest] = overdue;
  $("away").hidden = !failing.size;
  $("busy").hidden = !oldest || failing.size > 0;
  $("busy").textContent = `${DOING[oldest?.question] ?? "Working"}… A first use compiles code, which can take half a minute.`;
}

/** As `ask`, but a recent request gets the very same object again, so that a view can tell that nothing is new. */
export function recall(question, body) {
  const key = JSON.stringify([question, body]);
  const answer = answers.get(key) ?? ask(question, body);
  answer.catch(() => answers.delete(key));
  answers.delete(key);
  answers.set(key, answer);
  if (answers.size > REMEMBERED) answers.delete(answers.keys().next().value);
  return answer;
}

/**
 * Runs `task` so that calls never overlap: those made while it is busy become one further call.
 * The task is given `stale()`, which says that such a call is waiting.
 */
export function oneAtATime(task) {
  let running = null;
  let waiting = false;
  async function drain() {
    try {
      while (waiting) {
        waiting = false;
        await task(() => waiting);
      }
    } finally {
      running = null;
    }
  }
  return () => {
    waiting = true;
    return (running ??= Promise.resolve().then(drain));
  };
}
