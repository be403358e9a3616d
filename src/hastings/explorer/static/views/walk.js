// Walk: a robot wanders the density, and its trail builds the histogram.

import { $, calm, whole } from "../parts/dom.js";
import { Player } from "../parts/player.js";
import { SAMPLED, VIOLET, clear, line, plot, stateTicks } from "../parts/plots.js";
import { Robot } from "../parts/robot.js";
import { explainStep } from "../parts/step-card.js";
import * as choose from "./choose.js";

const SPEEDS = [1, 2, 4, 10, 20, 50, 200, 1000, 3000, 10000, 50000];
const MOST_STEPS = 1e6;
const TRACE_POINTS = 700;

const speed = () => SPEEDS[$("speed").value];
const pace = () => (speed() > 10 ? 100 : 1000 / speed());
const burnIn = () => Math.max(Math.floor($("burn-in").valueAsNumber) || 0, 0);
const player = new Player(() => advance((speed() * pace()) / 1000), pace, $("play"));

let robots = [];
/** The choices that the robots' paths were made under. */
let setup = null;
let resume = !calm;

export function refresh() {
  drawRobots();
  player.run(adopt);
  if (resume || player.playing) player.play();
  resume = false;
}

export function leave() {
  resume ||= player.playing;
  player.pause();
}

/** A new width or rule starts the counts again where the robot stands. Anything else sends it back to the start. */
async function adopt() {
  const [before, now] = [setup, choose.setup()];
  const samePicture = robots[0]?.picture === choose.picture;
  if (samePicture && JSON.stringify(before) === JSON.stringify(now)) return;
  if (!samePicture) {
    clear($("panels"));
    const extras = choose.picture.companion ? [{}, { one_by_one: true }] : [{}];
    robots = extras.map((extra, k) => new Robot($("panels"), choose.picture, [SAMPLED, VIOLET][k], extra));
    $("trace-name").textContent = choose.picture.names[choose.picture.axes[0]];
  }
  const titles = [choose.proposal().label, choose.picture.gibbs ? "Gibbs" : "One coordinate at a time"];
  robots.forEach((robot, k) => (robot.title = titles[k]));
  setup = now;
  await restart(samePicture && before.seed === now.seed && before.proposal === now.proposal);
}

async function restart(inPlace = false) {
  for (const robot of robots) {
    if (!inPlace) robot.cursor = null;
    robot.forget();
    robot.recount(burnIn());
  }
  await advance(0);
}

async function advance(steps) {
  if (robots[0].steps >= MOST_STEPS) throw new Error("That is a million steps. Press Reset to walk again.");
  await Promise.all(robots.map((robot) => robot.advance(setup, steps)));
  draw();
}

function drawRobots() {
  for (const robot of robots) robot.drawRobot(choose.reach(), player.playing ? pace() : 500);
}

function draw() {
  drawRobots();
  for (const robot of robots) robot.drawCounts();
  $("step-owner").textContent = robots.length > 1 ? `: ${choose.proposal().label}` : "";
  explainStep($("step-card"), robots[0].last, (state) => robots[0].show(state));
  drawTrace();
}

function drawTrace() {
  const { picture, steps } = robots[0];
  const traces = robots.map(({ columns: [path], colour }) => {
    const stride = Math.ceil(path.length / TRACE_POINTS) || 1;
    const kept = Array.from({ length: Math.ceil(path.length / stride) }, (_, n) => n * stride);
    return line(kept.map((n) => n + 1), kept.map((n) => path[n]), colour, 1.1);
  });
  const shade = { type: "rect", x0: 0, x1: burnIn(), yref: "paper", y0: 0, y1: 1, layer: "below" };
  plot($("trace"), traces, {
    xaxis: { range: [0, Math.max(steps, 200)] },
    yaxis: { range: [...picture.window[0]], ...stateTicks(picture) },
    shapes: [{ ...shade, fillcolor: "#fbe8cc", line: { width: 0 } }],
  });
}

function showSpeed() {
  $("speed-text").value = $("speed").ariaValueText = `${whole(speed())} ${speed() > 1 ? "steps" : "step"}/s`;
  if (player.playing) player.play();
}

$("step").onclick = () => {
  player.pause();
  $("step-card").ariaLive = "polite";
  player.run(() => advance(1));
};
$("play").addEventListener("click", () => ($("step-card").ariaLive = "off"));
$("reset").onclick = () => {
  refresh();
  player.run(() => restart());
};
$("speed").oninput = showSpeed;
$("burn-in").oninput = () => {
  for (const robot of robots) robot.recount(burnIn());
  draw();
};
addEventListener("resize", drawRobots);
showSpeed();
