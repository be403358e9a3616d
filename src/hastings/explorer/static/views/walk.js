// Walk: a robot wanders the density, and its trail builds the histogram.

import { $, calm, whole } from "../parts/dom.js";
import { Player } from "../parts/player.js";
import { SAMPLED, VIOLET, clear, line, plot, stateTicks } from "../parts/plots.js";
import { Robot } from "../parts/robot.js";
import * as state from "../parts/state.js";
import { explainStep } from "../parts/step-card.js";

const SPEEDS = [1, 2, 4, 10, 20, 50, 200, 1000, 3000, 10000, 50000];
/** A walk is kept whole, with all of its coordinates. */
const [MOST_STEPS, MOST_NUMBERS] = [1e6, 1e7];
const TRACE_POINTS = 700;

const speed = () => SPEEDS[state.get("speed")];
const pace = () => (speed() > 10 ? 100 : 1000 / speed());
const player = new Player(() => advance((speed() * pace()) / 1000), pace, $("play"), !calm);

let robots = [];
let chosen = null;
/** What the robots' paths were made under. */
let walked = null;

export async function show(now) {
  $("speed-text").value = $("speed").ariaValueText = `${whole(speed())} ${speed() > 1 ? "steps" : "step"}/s`;
  await player.inTurn(() => adopt(now));
  player.resume();
}

export const leave = () => player.hold();

/** Any change but the side to look from starts the walk again, so that the address always names the walk on screen. */
async function adopt(now) {
  const { picture, proposal, setup } = now;
  const walk = JSON.stringify({ ...setup, across: null, up: null });
  if (now.subject !== chosen?.subject) {
    const extras = picture.companion ? [{}, { one_by_one: true }] : [{}];
    robots = extras.map((extra, k) => new Robot([SAMPLED, VIOLET][k], extra));
  }
  if (robots[0].picture !== picture) {
    clear($("panels"));
    for (const robot of robots) robot.mount($("panels"), picture);
  }
  chosen = now;
  const titles = [proposal.label, picture.gibbs ? "Gibbs" : "One coordinate at a time"];
  robots.forEach((robot, k) => (robot.title = titles[k]));
  $("trace-name").textContent = picture.names[picture.axes[0]];
  $("step-owner").textContent = robots.length > 1 ? `: ${proposal.label}` : "";
  if (walk !== walked) {
    walked = null;
    await restart();
    walked = walk;
  }
  await Promise.all(robots.map((robot) => robot.recount(state.get("burn-in"))));
  draw();
}

function restart() {
  for (const robot of robots) robot.forget();
  return advance(0);
}

async function advance(steps) {
  const most = Math.floor(Math.min(MOST_STEPS, MOST_NUMBERS / chosen.picture.names.length));
  if (robots[0].steps >= most) throw new Error(`That is ${whole(most)} steps. Press Reset to walk again.`);
  await Promise.all(robots.map((robot) => robot.advance(chosen.setup, steps)));
  draw();
}

function drawRobots() {
  for (const robot of robots) robot.drawRobot(chosen.proposal.walk ? chosen.setup.width : 0, player.playing ? pace() : 500);
}

function draw() {
  drawRobots();
  for (const robot of robots) robot.drawCounts();
  explainStep($("step-card"), robots[0].last, (point) => robots[0].show(point));
  drawTrace();
}

function drawTrace() {
  const { picture, steps } = robots[0];
  const traces = robots.map(({ shown: [path], colour }) => {
    const stride = Math.ceil(path.length / TRACE_POINTS) || 1;
    const kept = Array.from({ length: Math.ceil(path.length / stride) }, (_, n) => n * stride);
    return line(kept.map((n) => n + 1), kept.map((n) => path[n]), colour, 1.1);
  });
  const shade = { type: "rect", x0: 0, x1: state.get("burn-in"), yref: "paper", y0: 0, y1: 1, layer: "below" };
  plot($("trace"), traces, {
    xaxis: { range: [0, Math.max(steps, 200)] },
    yaxis: { range: [...picture.window[0]], automargin: true, ...stateTicks(picture) },
    shapes: [{ ...shade, fillcolor: "#fbe8cc", line: { width: 0 } }],
  });
}

$("step").onclick = () => {
  player.pause();
  $("step-card").ariaLive = "polite";
  player.run(() => advance(1));
};
$("play").addEventListener("click", () => ($("step-card").ariaLive = "off"));
$("reset").onclick = () => player.run(restart).then(() => player.resume());
state.bind("speed", "burn-in");
state.slide($("speed"), () => ({ speed: $("speed").value }));
addEventListener("resize", drawRobots);
