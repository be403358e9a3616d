// Asking the server, which does all the sampling and all the solving.

import { $ } from "./dom.js";

const overdue = new Set();

/** Says that the server is working, if the answer takes more than a moment. */
export function ask(question, body = {}) {
  const timer = setTimeout(() => {
    overdue.add(timer);
    $("busy").hidden = false;
  }, 1500);
  return post(question, body).finally(() => {
    clearTimeout(timer);
    overdue.delete(timer);
    $("busy").hidden = !overdue.size;
  });
}

async function post(question, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${question}`, request).catch(() => {
    throw new Error("The server does not answer. Run hastings explore again, and open the address that it prints.");
  });
  const { answer, error } = await response.json().catch(() => ({ error: `The server says: ${response.statusText}.` }));
  if (error) throw new Error(error);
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
