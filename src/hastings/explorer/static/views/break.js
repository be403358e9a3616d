// Break it: three common mistakes, and the wrong law that the exact chain predicts for each.

import { $, fillTable, percent, report, toScale, whole } from "../parts/dom.js";
import { Histogram } from "../parts/histogram.js";
import { Player } from "../parts/player.js";
import { clear } from "../parts/plots.js";
import { ask } from "../parts/server.js";
import { Stage } from "../parts/stage.js";
import * as choose from "./choose.js";

const FAULTS = {
  drop_term: {
    example: { target: "gamma", proposal: "log-normal", width: 1 },
    harm: "Without the Hastings term, the chain piles up wherever the proposal leans.",
    harmless: "This proposal is symmetric, so its Hastings term is 1 and dropping it changes nothing.",
  },
  accepted_only: {
    example: { target: "gaussian", proposal: "gaussian", width: 6 },
    harm: "Repeats are how likely states get their weight. Without them, the states that are hard to leave lose out.",
    harmless: "Every state is about as easy to leave here, so the repeats hardly matter.",
  },
  drop_correction: {
    example: { target: "uniform", proposal: "uniform", width: 0.5, boundary: "redraw" },
    harm: "Near a bound, redrawing pushes the whole proposal inward. Uncorrected, that empties the edges.",
    harmless: "Hardly any step is drawn again here. That needs bounds near the mass, and steps past them drawn again.",
  },
};
const [BURN_IN, STEPS] = [200, 300000];
const VISIBLE = 1e-4;

const player = new Player(tick, () => 100);
let run = null;

export function refresh() {
  player.run(adopt);
  player.play();
}

export const leave = () => player.pause();

async function adopt() {
  const faults = Object.keys(FAULTS).filter((id) => $(id).checked);
  const request = { ...choose.setup(), ...Object.fromEntries(faults.map((id) => [id, true])) };
  if (JSON.stringify(request) === JSON.stringify(run?.request)) return;
  const { picture } = choose;
  const law = await ask("law", request).catch((error) => report(error.message));
  $("broken").hidden = !law;
  let stage = run?.stage;
  run = null;
  if (!law) return;
  if (stage?.picture !== picture) {
    clear($("break-stage"));
    stage = new Stage($("break-stage"), picture);
  }
  run = { request, law, stage, histogram: new Histogram(picture.edges), cursor: null, latest: NaN };
  const wrong = law.distance > VISIBLE;
  $("break-verdict").className = wrong ? "bad" : "good";
  $("break-verdict").textContent = wrong ? `Wrong law: ${percent(law.distance)} of the mass is misplaced` : "Right law";
  $("break-reason").textContent = faults.length
    ? faults.map((id) => FAULTS[id][wrong ? "harm" : "harmless"]).join(" ")
    : "No switch is on. Flip one: the chain will still converge and look healthy, but to another law.";
  if (law.slow) $("break-reason").append(" This chain is too slow to reach its law in a run of this length.");
}

/** Each batch is a little larger than the last, so that the histogram can be seen to settle. */
async function tick() {
  const done = run?.cursor?.step ?? 0;
  if (!run || done >= STEPS) return player.pause();
  const steps = Math.min(BURN_IN + Math.round(done / 4), STEPS - done, 20000);
  const { path, cursor } = await ask("walk", { ...run.request, cursor: run.cursor, steps });
  path[0].forEach((x, k) => {
    if (done + k >= BURN_IN && !(run.request.accepted_only && x === run.latest)) run.histogram.add(x);
    run.latest = x;
  });
  run.cursor = cursor;
  draw(run);
}

function draw({ stage, histogram, law, cursor }) {
  stage.drawProfile(histogram.heights, law.heights);
  const columns = [...law.moments, [histogram.mean, histogram.variance]];
  const variance = law.moments[0][1];
  fillTable($("moments"), ["In view", "Target", "Exact chain", "Draws"], [
    ["Mean", ...columns.map(([mean]) => toScale(mean, Math.sqrt(variance)))],
    ["Variance", ...columns.map(([, each]) => toScale(each, variance))],
  ]);
  $("break-count").textContent = `${whole(cursor.step)} steps`;
}

for (const [id, { example }] of Object.entries(FAULTS)) {
  $(id).onchange = () => {
    report("");
    refresh();
  };
  document.querySelector(`[data-fault=${id}]`).onclick = () => {
    for (const other of Object.keys(FAULTS)) $(other).checked = other === id;
    choose.load(example);
  };
}
$("again").onclick = () => {
  player.run(() => run && Object.assign(run, { cursor: null, histogram: new Histogram(run.stage.picture.edges) }));
  player.play();
};
