// A camera's picture, places and counts. Users' names only ever become text nodes.

const COLOURS = ["#ffd60a", "#32d7ff", "#ff7ac8", "#7dff6b", "#ff9f43", "#c5a3ff"]; // the report's
const PATIENCE = 10_000; // milliseconds for an answer
const ARROW = [[26, 0], [9, 10], [9, 3], [-18, 3], [-18, -3], [9, -3], [9, -10]];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

export async function request(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE), ...options });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const shown = new WeakMap();

/** Rebuild a node only if its data changed, so that focus and clicks survive each update. */
export function fill(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) !== key) node.replaceChildren(...build());
  shown.set(node, key);
}

export const colourOf = (place, index) =>
  place.kind === "ignore" ? "#d5dae2" : COLOURS[index % COLOURS.length];

/** Return a place's drawing. `scale` turns the frame's pixels into the screen's. */
export function drawPlace(place, colour, [scaleX, scaleY], width) {
  const points = place.points.map(([x, y]) => [x * scaleX, y * scaleY]);
  const tag = place.kind === "line" ? "polyline" : "polygon";
  const group = shape("g", { class: place.kind, color: colour });
  group.append(...["grip", "shadow", "outline"].map((layer) => shape(tag, { class: layer, points })));
  if (place.kind === "line" && points.length > 1) group.append(...drawArrow(points));
  if (points.length) {
    const [x, y] = points.reduce((top, point) => (point[1] < top[1] ? point : top));
    const isAtRight = x > 0.75 * width;
    const at = { x: x + (isAtRight ? -8 : 8), y: Math.max(y - 13, 12) };
    group.append(shape("text", { ...at, "text-anchor": isAtRight ? "end" : "start" }, place.name));
  }
  return group;
}

/** It crosses the longest stretch. For a line drawn down the picture, `in` is left to right. */
function drawArrow(points) {
  const length = ([from, to]) => Math.hypot(to[0] - from[0], to[1] - from[1]);
  const stretches = points.slice(1).map((to, index) => [points[index], to]);
  const [from, to] = stretches.reduce((best, one) => (length(one) > length(best) ? one : best));
  const angle = Math.atan2(from[0] - to[0], to[1] - from[1]);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const placed = ([ahead, aside]) => [
    from[0] + 0.4 * (to[0] - from[0]) + ahead * cos - aside * sin, // clear of the middle's handle
    from[1] + 0.4 * (to[1] - from[1]) + ahead * sin + aside * cos,
  ];
  const [x, y] = placed([38, 0]);
  return [
    shape("polygon", { class: "arrow", points: ARROW.map(placed) }),
    shape("text", { x, y, "text-anchor": "middle" }, "in"),
  ];
}

export function scaleOf(picture, camera) {
  return [picture.clientWidth / camera.width, picture.clientHeight / camera.height];
}

export function showState(picture, camera) {
  if (camera.width) picture.closest("article, section").style.setProperty("--shape", camera.shape);
  picture.dataset.camera = camera.width ? camera.name : "";
  picture.classList.toggle("old", !camera.available);
  picture.querySelector(".problem").textContent = camera.problem ?? "";
}

/** `label` wraps a place's swatch and name. */
export function countRows(places, label = (_, ...parts) => element("span", {}, ...parts)) {
  const cell = (count) => element("td", {}, count?.toLocaleString() ?? "");
  const rows = places.map((place, index) => {
    const swatch = element("i", { className: "swatch" });
    swatch.style.background = colourOf(place, index);
    const inside = cell(place.inside);
    if (place.max_occupancy != null) {
      inside.append(element("small", {}, ` / ${place.max_occupancy}`));
      inside.classList.toggle("over", place.inside > place.max_occupancy);
    }
    const name = element("td", {}, label(place, swatch, place.name));
    return element("tr", {}, name, cell(place.in), cell(place.out), inside);
  });
  const heads = ["Today", "In", "Out", "Inside"].map((head) => element("th", {}, head));
  return rows.length ? [element("tr", {}, ...heads), ...rows] : [];
}

/** Fetch a picture's next frame, and return a function that shows it. So it never flickers. */
export async function loadPicture(picture) {
  const { camera } = picture.dataset;
  const image = element("img", { alt: "", src: address("api/picture", { camera, at: Date.now() }) });
  await new Promise((resolve) => {
    image.onload = image.onerror = resolve;
    setTimeout(resolve, PATIENCE);
  });
  return () => {
    if (image.complete && image.naturalWidth && picture.dataset.camera === camera) {
      picture.querySelector("img").replaceWith(image);
    }
  };
}
