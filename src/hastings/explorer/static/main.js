// Draws the page from its state: the panel of choices, then the view that they feed.

import { $, report } from "./parts/dom.js";
import { oneAtATime } from "./parts/server.js";
import * as state from "./parts/state.js";
import * as breakIt from "./views/break.js";
import * as choose from "./views/choose.js";
import * as crowd from "./views/crowd.js";
import * as editor from "./views/editor.js";
import * as learn from "./views/learn.js";
import * as tune from "./views/tune.js";
import * as walk from "./views/walk.js";

/**
 * A panel's `resolve` shows the state in its controls and gives what they stand for, or null if they show a fault.
 * A view's `show` draws that, and its `leave` stops what it plays.
 */
const VIEWS = { walk: [choose, walk], tune: [choose, tune], break: [choose, breakIt], crowd: [editor, crowd], learn: [editor, learn] };

/** Each view waits only for itself, so a slow one does not hold up the others. */
function renderer(name) {
  const [panel, view] = VIEWS[name];
  const section = $(`${name}-view`);
  const dim = (dimmed) => {
    section.classList.toggle("stale", dimmed);
    for (const card of section.querySelectorAll(":scope > :not(.faults)")) card.inert = dimmed;
  };
  dim(true);
  return oneAtATime(async (superseded) => {
    const stale = () => superseded() || state.get("view") !== name;
    let drawn = false;
    section.ariaBusy = "true";
    try {
      const chosen = await panel.resolve(stale);
      if (stale()) return;
      if (chosen) await view.show(chosen, stale);
      drawn = Boolean(chosen);
    } catch (error) {
      if (!stale()) report(error.message);
    }
    if (!drawn || state.get("view") !== name) view.leave?.();
    section.ariaBusy = "false";
    dim(!drawn);
  });
}

const renderers = Object.fromEntries(Object.keys(VIEWS).map((name) => [name, renderer(name)]));
const link = (name) => document.querySelector(`nav [href="#${name}"]`);

function render() {
  const shown = state.get("view");
  for (const [name, [, view]] of Object.entries(VIEWS)) {
    if (name !== shown) view.leave?.();
    $(`${name}-view`).hidden = name !== shown;
    link(name).ariaCurrent = name === shown ? "page" : null;
  }
  $("choose").hidden = VIEWS[shown][0] !== choose;
  $("editor").hidden = VIEWS[shown][0] !== editor;
  report("");
  renderers[shown]();
}

for (const name of Object.keys(VIEWS)) {
  link(name).onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    state.set({ view: name });
  };
}
for (const details of document.querySelectorAll("details")) details.open = innerWidth > 900;
state.start(render);
