// Break it: three common mistakes, and the wrong law that the exact chain predicts for each.

import { $, fillTable, percent, toScale, whole } from "../parts/dom.js";
import { Histogram } from "../parts/histogram.js";
import { Player } from "../parts/player.js";
import { clear } from "../parts/plots.js";
import { ask, recall } from "../parts/server.js";
import { Stage } from "../parts/stage.js";
import * as state from "../parts/state.js";
import { afresh } from "./choose.js";

/** For each switch, a set-up on which it does harm. */
const EXAMPLES = {
  drop_term: { target: "gamma", proposal: "log-normal", width: 1 },
  accepted_only: { target: "gaussian", proposal: "gaussian", width: 6 },
  drop_correction: { target: "uniform", proposal: "uniform", width: 0.5 },
};
const SWITCHES = Object.keys(EXAMPLES);
const [BURN_IN, MOST_IN_A_BATCH] = [200, 20000];

const player = new Player(tick, () => 100);
let run = null;

export async function show({ picture, setup }, stale) {
  const request = { ...setup, start: "mass", ...Object.fromEntries(SWITCHES.map((id) => [id, state.get(id)])) };
  const prediction = await recall("law", request).catch((error) => {
    showPrediction(null);
    throw error;
  });
  if (stale()) return;
  showPrediction(prediction);
  if (prediction !== run?.prediction) await player.inTurn(() => begin(picture, request, prediction));
  player.play();
}

export const leave = () => player.pause();

function showPrediction(prediction) {
  $("broken").hidden = !prediction;
  for (const id of SWITCHES) {
    const { blamed, words = "" } = prediction?.switches[id] ?? {};
    Object.assign($(`${id}-effect`), { textContent: words, className: blamed ? "effect bad" : "effect" });
  }
  if (!prediction) return;
  const { wrong, verdict, reason, law } = prediction;
  Object.assign($("break-verdict"), { textContent: verdict, className: wrong ? "bad" : law ? "good" : "" });
  $("break-reason").textContent = reason;
  $("predicted-key").hidden = !law;
}

function begin(picture, request, prediction) {
  let stage = run?.stage;
  if (stage?.picture !== picture) {
    clear($("break-stage"));
    stage = new Stage($("break-stage"), picture);
  }
  run = { request, prediction, stage, histogram: new Histogram(picture.edges), cursor: null, latest: NaN, outside: 0 };
  draw(run);
}

/** Each batch is a little larger than the last, so that the histogram can be seen to settle. */
async function tick() {
  const done = run.cursor?.step ?? 0;
  if (done >= run.prediction.steps) return player.pause();
  const steps = Math.min(BURN_IN + Math.round(done / 4), run.prediction.steps - done, MOST_IN_A_BATCH);
  const { path, cursor } = await ask("walk", { ...run.request, cursor: run.cursor, steps });
  path[0].forEach((x, k) => {
    if (done + k >= BURN_IN && !(run.request.accepted_only && x === run.latest)) run.outside += !run.histogram.add(x);
    run.latest = x;
  });
  run.cursor = cursor;
  draw(run);
}

function draw({ stage, histogram, prediction: { target, law }, cursor, outside }) {
  stage.drawProfile(histogram.heights, law?.heights);
  const columns = [target, law?.moments ?? [], histogram.total ? [histogram.mean, histogram.variance] : []];
  const [, variance] = target;
  fillTable($("moments"), ["In view", "Target", "Exact chain", "Draws"], [
    ["Mean", ...columns.map(([mean]) => toScale(mean, Math.sqrt(variance)))],
    ["Variance", ...columns.map(([, each]) => toScale(each, variance))],
  ]);
  const share = outside / (outside + histogram.total);
  $("break-count").textContent = `${whole(cursor?.step ?? 0)} steps`;
  $("break-outside").textContent = share >= 0.001 ? `${percent(share)} of the draws are outside the picture.` : "";
}

state.bind(...SWITCHES);
for (const [id, example] of Object.entries(EXAMPLES)) {
  const switches = Object.fromEntries(SWITCHES.map((other) => [other, other === id]));
  const changes = () => ({ ...afresh(), boundary: null, rule: null, ...example, ...switches });
  document.querySelector(`[data-fault=${id}]`).onclick = () => state.set(changes());
}
$("again").onclick = () => {
  player.run(() => begin(run.stage.picture, run.request, run.prediction));
  player.play();
};
