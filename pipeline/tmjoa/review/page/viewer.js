// Three linked planes that pass through one point, or the one plane of a 2D scan.

import { byId, element } from "./dom.js";
import { dot, paint, plus, slice } from "./slicing.js";

const SIZE = 384; // pixels a side
const BARS_MM = [100, 50, 20, 10, 5, 2, 1];
const TOWARDS = ["RL", "AP", "IS"]; // down and up each of the patient's axes
const EDGES = ["left", "right", "top", "bottom"];

let volume = null;
let heat = null;
let point; // where the planes cross
let anchor; // what each plane keeps in its middle
let zoom, turnDeg;
let alongCondyle = true;
let active = 1;
const grey = { brightness: 0, contrast: 1 };

const panes = [0, 1, 2].map((index) => {
  const canvas = element("canvas", { width: SIZE, height: SIZE });
  const marks = Object.fromEntries([...EDGES, "scale"].map((name) => [name, element("span", { className: name })]));
  const title = element("figcaption");
  const figure = element("figure", { className: "plane", hidden: true }, canvas, title, ...Object.values(marks));
  canvas.onpointerdown = canvas.onpointermove = (event) => onPointer(index, event);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    active = index;
    if (event.ctrlKey) zoomBy(event.deltaY < 0 ? 1.1 : 1 / 1.1);
    else scroll(-Math.sign(event.deltaY));
  };
  byId("planes").append(figure);
  return { figure, canvas, marks, title };
});

// Each plane's directions on the screen and across it, along the patient's own axes.
function planes() {
  const axial = { name: "Axial", right: [1, 0, 0], down: [0, 1, 0], normal: [0, 0, 1] };
  if (volume.shape[0] === 1) return [{ ...axial, name: "" }];
  const turn = alongCondyle ? (turnDeg * Math.PI) / 180 : 0;
  const left = [Math.cos(turn), Math.sin(turn), 0];
  const back = [-Math.sin(turn), Math.cos(turn), 0];
  const turned = turn ? ` at ${Math.abs(turnDeg).toFixed(0)}°` : "";
  return [
    axial,
    { name: `Sagittal${turned}`, right: back, down: [0, 0, -1], normal: left },
    { name: `Coronal${turned}`, right: left, down: [0, 0, -1], normal: back },
  ];
}

const inScan = ([x, y, z]) => [volume.looks.flip * x, y, z];

// The place at (u, v) of a plane, where its edges are at -0.5 and 0.5.
function placeAt(plane, u, v) {
  const normal = inScan(plane.normal);
  const middle = plus(anchor, normal, dot(plus(point, anchor, -1), normal));
  const field = volume.field / zoom;
  return plus(plus(middle, inScan(plane.right), u * field), inScan(plane.down), v * field);
}

function letters({ right, down }) {
  if (!volume.looks.oriented) return volume.looks.edges;
  return [right, down].flatMap((direction) => {
    const axis = direction.findIndex((value) => Math.abs(value) > Math.SQRT1_2);
    return direction[axis] > 0 ? [...TOWARDS[axis]] : [...TOWARDS[axis]].reverse();
  });
}

function draw() {
  const shown = volume ? planes() : [];
  panes.forEach(({ figure, canvas, marks, title }, index) => {
    const plane = shown[index];
    figure.hidden = !plane;
    if (!plane) return;
    const field = volume.field / zoom;
    const steps = [plane.right, plane.down].map((direction) => plus([0, 0, 0], inScan(direction), field / SIZE));
    const first = 0.5 / SIZE - 0.5;
    const cut = (source) => slice(source, placeAt(plane, first, first), ...steps, SIZE);
    const half = volume.looks.white / 2 / grey.contrast;
    const level = volume.looks.white / 2 - grey.brightness;
    const context = canvas.getContext("2d");
    context.putImageData(paint(cut(volume), heat && cut(heat), level - half, level + half, SIZE), 0, 0);
    drawCross(context, plane, shown, field);

    figure.classList.toggle("active", index === active && shown.length > 1);
    title.textContent = plane.name;
    EDGES.forEach((edge, place) => (marks[edge].textContent = letters(plane)[place] ?? ""));
    const fieldMm = field * volume.looks.unit_mm;
    const barMm = BARS_MM.find((mm) => mm <= 0.3 * fieldMm);
    Object.assign(marks.scale, { hidden: !barMm, textContent: `${barMm} mm` });
    marks.scale.style.width = `${(100 * barMm) / fieldMm}%`;
  });
}

// The other planes as lines, with a gap that leaves the joint itself clear.
function drawCross(context, plane, shown, field) {
  const onScreen = (vector) => [dot(vector, plane.right), dot(vector, plane.down)];
  const offset = onScreen(inScan(plus(point, anchor, -1)));
  const [x, y] = offset.map((value) => SIZE * (0.5 + value / field));
  const across = shown.length > 1 ? shown.filter((other) => other !== plane).map((other) => other.normal) : [plane.right, plane.down];
  context.strokeStyle = "#5cc4e8";
  context.beginPath();
  for (const [a, b] of across.map(onScreen)) {
    for (const sign of [-1, 1]) {
      for (const [from, to] of [[3, 10], [SIZE / 3, SIZE * 1.5]]) {
        context.moveTo(x - sign * b * from, y + sign * a * from);
        context.lineTo(x - sign * b * to, y + sign * a * to);
      }
    }
  }
  context.stroke();
}

function onPointer(index, event) {
  if (event.buttons === 1) {
    const { left, top, width, height } = event.target.getBoundingClientRect();
    point = placeAt(planes()[index], (event.clientX - left) / width - 0.5, (event.clientY - top) / height - 0.5);
  } else if (event.buttons === 2) {
    grey.brightness -= event.movementY / 2;
    grey.contrast *= 1.005 ** event.movementX;
  } else return;
  active = index;
  draw();
}

function scroll(steps) {
  if (volume.shape[0] === 1) return;
  const normal = inScan(planes()[active].normal);
  const moved = plus(point, normal, steps * volume.step);
  if (Math.abs(dot(plus(moved, volume.middle, -1), normal)) <= volume.field / 2) point = moved;
  draw();
}

function zoomBy(factor) {
  zoom = Math.min(Math.max(zoom * factor, 1), 12);
  anchor = zoom === 1 ? volume.middle : point;
  draw();
}

// Brightness and contrast stay as they are from one joint to the next.
export function show(next) {
  volume = next;
  heat = null;
  if (volume) [point, anchor, zoom, turnDeg] = [volume.middle, volume.middle, 1, volume.looks.turn_deg];
  draw();
}

// The planes go to the hottest place, unless the user has moved them.
export function showHeat(next) {
  heat = next;
  if (heat && volume && point === volume.middle && volume.shape[0] > 1) {
    const index = heat.voxels.indexOf(255);
    const [, height, width] = heat.shape;
    const voxel = [index % width, Math.floor(index / width) % height, Math.floor(index / width / height)];
    // A box lies along the scan's axes, so each coordinate follows from one index.
    if (index >= 0) point = heat.to_voxel.map((line, axis) => (voxel[axis] - line[3]) / line[axis]);
  }
  draw();
}

export const crossing = () => point;
export const isMoved = () => volume !== null && point !== volume.middle;

const turnBy = (degrees) => (turnDeg = Math.min(Math.max(turnDeg + degrees, -44), 44));
const nudge = (u, v) => (point = plus(plus(point, inScan([1, 0, 0]), u * volume.step), [0, 1, 0], v * volume.step));

export const viewerActions = [
  ["ArrowUp", "Scroll forward", () => scroll(1)],
  ["ArrowDown", "Scroll back", () => scroll(-1)],
  ["p", "Next plane", () => (active = (active + 1) % 3)],
  ["a", "Along the condyle, or not", () => (alongCondyle = !alongCondyle)],
  ["[", "Turn the planes", () => turnBy(-2)],
  ["]", "Turn them back", () => turnBy(2)],
  ["+", "Zoom in", () => zoomBy(1.25)],
  ["-", "Zoom out", () => zoomBy(0.8)],
  [".", "Brighter", () => (grey.brightness += 10)],
  [",", "Darker", () => (grey.brightness -= 10)],
  [">", "More contrast", () => (grey.contrast *= 1.15)],
  ["<", "Less contrast", () => (grey.contrast /= 1.15)],
  ["H", "Move the cross left", () => nudge(-1, 0)],
  ["L", "Move it right", () => nudge(1, 0)],
  ["K", "Move it up", () => nudge(0, -1)],
  ["J", "Move it down", () => nudge(0, 1)],
  ["r", "Reset the view", () => (Object.assign(grey, { brightness: 0, contrast: 1 }), ([point, anchor, zoom] = [volume.middle, volume.middle, 1]))],
].map(([key, name, change]) => ({ key, name, run: () => volume && (change(), draw()) }));
