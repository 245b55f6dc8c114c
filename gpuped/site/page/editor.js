// Draw, move, name and delete one place at a time, with a mouse or a finger.

import { address, colourOf, countRows, drawPlace, element, fill, request, scaleOf, shape, showState } from "./camera.js";

const NEAR = 14; // pixels of the screen, within which two points are the same
const HINTS = {
  idle: "Add a place, or choose one to change it. People are counted at their feet, so draw on the ground.",
  line: "Drag across the way that people walk, or click each end of the line.",
  area: "Click each corner, and then the first one again.",
  chosen: "Drag it, or its corners. Drag a small dot to add a corner; double-click a corner to remove it.",
};

const view = document.querySelector("#editor-view");
const [picture, svg, form, hint, error, counts] = [".picture", "svg", "form", ".hint", ".error", ".counts"].map(
  (selector) => view.querySelector(selector),
);
const fields = form.elements;

let camera = null;
let draft = null; // a copy of the chosen place, or a new one
let savedName = null; // of the place that the draft will replace
let isDrawing = false;
let onDrag = null; // takes each position of a pointer that is down
let lastPress = { corner: null, time: 0 };

export function showEditor(latest) {
  if (latest?.name !== camera?.name) {
    picture.querySelector("img").removeAttribute("src");
    camera = null;
    choose(null);
  }
  camera = latest;
  render();
}

function choose(place, isNew = false) {
  draft = place && structuredClone(place);
  savedName = place && !isNew ? place.name : null;
  isDrawing = isNew;
  error.textContent = "";
  for (const name of ["name", "max_occupancy", "max_dwell"]) fields[name].value = place?.[name] ?? "";
  render();
}

function render() {
  if (!camera) return;
  view.querySelector("h2").textContent = camera.name;
  showState(picture, camera);
  for (const button of view.querySelectorAll("[data-add]")) {
    button.disabled = !camera.width;
    button.ariaPressed = isDrawing && draft.kind === button.dataset.add;
  }
  hint.textContent = HINTS[isDrawing ? (draft.kind === "line" ? "line" : "area") : draft ? "chosen" : "idle"];
  form.hidden = !draft;
  form.querySelector(".limits").hidden = draft?.kind !== "zone";
  fields.flip.hidden = draft?.kind !== "line" || isDrawing;
  fields.delete.hidden = savedName === null;
  svg.classList.toggle("busy", Boolean(draft));
  svg.classList.toggle("drawing", isDrawing);
  const choice = (place, ...parts) => // the whole frame has no points to change
    element("button", { onclick: () => choose(place), disabled: !place.points.length }, ...parts);
  fill(counts, camera.places, () => countRows(camera.places, choice));
  const outlines = camera.places.map(({ name, points }) => [name, points]);
  if (camera.width) fill(svg, [outlines, draft, isDrawing, picture.clientWidth], drawAll);
  else fill(svg, null, () => []);
}

function drawAll() {
  const scale = scaleOf(picture, camera);
  const draw = (place, index) => drawPlace(place, colourOf(place, index), scale, picture.clientWidth);
  const groups = [];
  camera.places.forEach((place, index) => {
    if (place.name === savedName) return;
    const group = draw(place, index);
    group.onclick = () => choose(camera.places.find(({ name }) => name === place.name));
    groups[place.kind === "line" ? "push" : "unshift"](group); // or a zone would cover it
  });
  if (!draft) return groups;
  const index = camera.places.findIndex(({ name }) => name === savedName);
  const chosen = draw(draft, index < 0 ? camera.places.length : index);
  chosen.classList.add("chosen");
  const dot = (kind, r) => ([x, y]) => shape("circle", { class: kind, r, cx: x * scale[0], cy: y * scale[1] });
  chosen.append(...(isDrawing ? [] : middles()).map(dot("middle", 4)), ...draft.points.map(dot("corner", 7)));
  return [...groups, chosen];
}

function middles() {
  const { points, kind } = draft;
  const next = (index) => points[(index + 1) % points.length];
  const all = points.map(([x, y], index) => [(x + next(index)[0]) / 2, (y + next(index)[1]) / 2]);
  return kind === "line" ? all.slice(0, -1) : all;
}

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const leastPoints = () => (draft.kind === "line" ? 2 : 3);

function pointOf(event) {
  const [box, [scaleX, scaleY]] = [svg.getBoundingClientRect(), scaleOf(picture, camera)];
  return [
    clamp(Math.round((event.clientX - box.left) / scaleX), 0, camera.width),
    clamp(Math.round((event.clientY - box.top) / scaleY), 0, camera.height),
  ];
}

const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]) * scaleOf(picture, camera)[0];
const isNear = (one, other) => apart(one, other) < NEAR;

/** Return the index of the nearest of some points, or -1 if none is within reach. */
function nearest(points, point, reach) {
  const distances = points.map((one) => apart(one, point));
  return distances.indexOf(Math.min(...distances, reach));
}

function isOnDraft([x, y]) {
  const [grip, [scaleX, scaleY]] = [svg.querySelector(".chosen .grip"), scaleOf(picture, camera)];
  const point = Object.assign(svg.createSVGPoint(), { x: x * scaleX, y: y * scaleY });
  return grip.isPointInStroke(point) || (draft.kind !== "line" && grip.isPointInFill(point));
}

function pressWhileDrawing(point) {
  const { points, kind } = draft;
  if (kind === "line") {
    draft.points = [points[0] ?? point, point];
    return (to) => (draft.points[1] = to);
  }
  if (points.length && (isNear(point, points[0]) || isNear(point, points.at(-1)))) {
    return points.length >= leastPoints() ? "finish" : null;
  }
  points.push(point);
  return (to) => (points[points.length - 1] = to);
}

function pressOnDraft(point, event) {
  const { points } = draft;
  const [corner, middle] = [nearest(points, point, 1.5 * NEAR), nearest(middles(), point, NEAR)];
  const isDouble = corner >= 0 && corner === lastPress.corner && event.timeStamp - lastPress.time < 400;
  lastPress = { corner: isDouble ? null : corner, time: event.timeStamp };
  if (isDouble && points.length > leastPoints()) {
    points.splice(corner, 1);
    return null;
  }
  if (corner >= 0) return (to) => (points[corner] = to);
  if (middle >= 0) return (to) => (draft.points = points.toSpliced(middle + 1, 0, to));
  if (!isOnDraft(point)) return null;
  return (to) => {
    const [across, down] = [camera.width, camera.height].map((side, axis) => {
      const values = points.map((one) => one[axis]);
      const [least, most] = [-Math.min(...values), side - Math.max(...values)];
      return clamp(to[axis] - point[axis], Math.min(least, 0), Math.max(most, 0));
    });
    draft.points = points.map(([x, y]) => [x + across, y + down]);
  };
}

svg.onpointerdown = (event) => {
  if (!draft || event.button) return;
  event.preventDefault();
  svg.setPointerCapture(event.pointerId);
  onDrag = isDrawing ? pressWhileDrawing(pointOf(event)) : pressOnDraft(pointOf(event), event);
  render();
};

svg.onpointermove = (event) => {
  if (!draft || typeof onDrag !== "function") return;
  onDrag(pointOf(event));
  render();
};

svg.onpointerup = svg.onpointercancel = (event) => {
  const isWholeLine = isDrawing && draft.kind === "line" && onDrag && !isNear(...draft.points);
  if (isWholeLine || onDrag === "finish") {
    isDrawing = false;
    render();
    if (event.pointerType === "mouse") fields.name.select(); // a phone's keyboard would hide the picture
  }
  onDrag = null;
};

for (const button of view.querySelectorAll("[data-add]")) {
  button.onclick = () => {
    const kind = button.dataset.add;
    let number = 1;
    while (camera.places.some(({ name }) => name === `${kind} ${number}`)) number += 1;
    choose({ kind, name: `${kind} ${number}`, points: [] }, true);
  };
}

async function send(method, place) {
  const query = { camera: camera.name, ...(savedName === null ? {} : { name: savedName }) };
  const options = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(place) };
  try {
    camera = await (await request(address("api/place", query), options)).json();
    choose(null);
  } catch (problem) {
    error.textContent = `Not saved: ${problem.message}`;
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  const limit = (name) => (fields[name].value === "" ? null : Number(fields[name].value));
  const { kind, points } = draft;
  const limits = { max_occupancy: limit("max_occupancy"), max_dwell: limit("max_dwell") };
  send(savedName === null ? "POST" : "PUT", { kind, name: fields.name.value.trim(), points, ...limits });
};
fields.name.oninput = () => {
  draft.name = fields.name.value;
  render();
};
fields.cancel.onclick = () => choose(null);
fields.flip.onclick = () => {
  draft.points.reverse();
  render();
};
fields.delete.onclick = () => confirm(`Delete ${savedName}? What it has counted is kept.`) && send("DELETE");
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
