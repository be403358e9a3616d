// Crowd and balance: a thousand walkers on a small chain, beside its exact law, matrix and flows.

import { Arena } from "../parts/arena.js";
import { $, calm, el, fillTable, whole } from "../parts/dom.js";
import { Player } from "../parts/player.js";
import { SERIES, line, plot } from "../parts/plots.js";
import { ask } from "../parts/server.js";
import * as state from "../parts/state.js";

const WALKERS = 1000;
const REMEMBERED = 30;

const player = new Player(step, () => 1000, $("crowd-play"), !calm);
let chain = null;
let arena = null;
let crowd = null;

export async function show(chosen) {
  await player.inTurn(() => (chosen === chain && crowd.seed === state.get("seed") ? arena.show(crowd.places) : reset(chosen)));
  player.resume();
}

export const leave = () => player.hold();

async function reset(chosen) {
  chain = chosen;
  arena = new Arena($("arena"), chain);
  crowd = { places: new Array(WALKERS).fill(0), history: [], time: 0, seed: state.get("seed") };
  drawChain();
  record(crowd.places, chain.states.map((_, k) => Number(k === 0)));
  // Let the start be seen before the first step leaves it.
  if (player.playing) await new Promise((done) => setTimeout(done, 400));
}

async function step() {
  const { places, law } = await ask("crowd", { ...chain.request, places: crowd.places, step: crowd.time, seed: crowd.seed });
  crowd.time += 1;
  record(places, law);
}

function record(places, law) {
  const crossed = chain.states.map(() => chain.states.map(() => 0));
  places.forEach((to, w) => (crossed[crowd.places[w]][to] += 1));
  const counts = chain.states.map((_, k) => places.filter((place) => place === k).length);
  crowd.places = places;
  crowd.history = [...crowd.history.slice(-REMEMBERED), { time: crowd.time, counts, law }];
  arena.show(places);
  $("crowd-time").value = `Step ${crowd.time}`;
  drawHeadcounts(counts, law);
  drawFlows(crossed);
}

const stateName = (k) => el("span", { style: `color: ${SERIES[k]}` }, chain.states[k]);

function drawHeadcounts(counts, law) {
  const times = crowd.history.map(({ time }) => time);
  const traces = chain.states.flatMap((_, k) => [
    line(times, crowd.history.map((then) => WALKERS * then.law[k]), SERIES[k], 1.5),
    { x: times, y: crowd.history.map((then) => then.counts[k]), mode: "markers", marker: { color: SERIES[k], size: 6 } },
  ]);
  plot($("history"), traces, {
    xaxis: { range: [times[0] - 0.4, Math.max(crowd.time, 10) + 0.4], title: { text: "step", standoff: 2, font: { size: 12 } } },
    yaxis: { range: [-25, 1.03 * WALKERS] },
    margin: { l: 42, r: 8, t: 6, b: 38 },
  });
  const rows = chain.states.map((_, k) => {
    const [settles, target] = [chain.stationary?.[k], chain.target[k]];
    const stationary = el("span", { className: settles && settles.value !== target.value ? "bad" : "" }, settles?.text ?? "many");
    return [stateName(k), whole(counts[k]), (WALKERS * law[k]).toFixed(1), stationary, target.text];
  });
  fillTable($("headcounts"), ["State", "Walkers", "Expected", "Stationary", "Target"], rows);
}

function drawFlows(crossed) {
  const { states, flows } = chain;
  const rows = states.flatMap((from, i) =>
    states.flatMap((to, j) => {
      if (j <= i || !(flows[i][j].value || flows[j][i].value)) return [];
      const className = flows[i][j].value === flows[j][i].value ? "" : "bad";
      const exact = [flows[i][j], flows[j][i]].map(({ text }) => el("span", { className }, text));
      return [[`${from} – ${to}`, ...exact, whole(crossed[i][j]), whole(crossed[j][i])]];
    }),
  );
  fillTable($("flows"), ["Edge", "Flow →", "Flow ←", "Walkers →", "Walkers ←"], rows);
  $("flows").hidden = !rows.length;
}

function drawChain() {
  const { states, matrix, detailed, preserved, stationary, period } = chain;
  fillTable($("matrix"), ["", ...states], matrix.map((row, i) => [stateName(i), ...row.map(({ text }) => text)]));
  const [verdict, reason] = detailed
    ? ["Detailed balance holds", "Every edge carries as much one way as the other, so the target is stationary."]
    : preserved
      ? ["Stationary, without detailed balance", "The flow circulates, yet each state gains just what it loses."]
      : ["Balance fails", "Some state gains more than it loses, so a crowd drifts away from the target."];
  const caveat = !stationary
    ? " But some states cannot reach others, so where the crowd ends depends on where it starts."
    : period > 1
      ? ` But the chain has period ${period}: the crowd marches in step and never settles.`
      : "";
  $("balance-verdict").textContent = verdict;
  $("balance-verdict").className = preserved ? "good" : "bad";
  $("balance-reason").textContent = reason + caveat;
}

$("crowd-step").onclick = () => {
  player.pause();
  player.run(step);
};
$("crowd-reset").onclick = () => player.run(() => reset(chain));
