// Shows the view that the address names, and tells it when the choices beside it change.

import { $, report } from "./parts/dom.js";
import * as breakIt from "./views/break.js";
import * as choose from "./views/choose.js";
import * as crowd from "./views/crowd.js";
import * as editor from "./views/editor.js";
import * as learn from "./views/learn.js";
import * as tune from "./views/tune.js";
import * as walk from "./views/walk.js";

const VIEWS = { walk, tune, break: breakIt, crowd, learn };
let shown = null;

function route() {
  const name = Object.keys(VIEWS).find((key) => location.hash === `#${key}`) ?? "walk";
  shown?.leave?.();
  shown = VIEWS[name];
  for (const key of Object.keys(VIEWS)) {
    $(`${key}-view`).hidden = key !== name;
    document.querySelector(`nav [href="#${key}"]`).ariaCurrent = key === name ? "page" : null;
  }
  const small = shown === crowd || shown === learn;
  $("choose").hidden = small;
  $("editor").hidden = !small;
  refresh();
}

function refresh() {
  report("");
  if ($("editor").hidden ? choose.picture : editor.chain) shown.refresh();
}

for (const details of document.querySelectorAll("details")) details.open = innerWidth > 800;
addEventListener("hashchange", route);
route();
await choose.start(refresh);
await editor.start(refresh);
