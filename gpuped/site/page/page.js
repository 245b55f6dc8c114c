// The page asks for each update once it has the last, so the service queues nothing for a viewer.

import { address, colourOf, countRows, drawPlace, element, fill, loadPicture, request, scaleOf, showState } from "./camera.js";
import { showEditor } from "./editor.js";

const PICTURES_A_SECOND = 16; // for all the cameras in view together
const EVENT_WORDS = {
  in: "in", out: "out", enter: "entered", leave: "left", crowded: "too many people", lingering: "stayed too long",
};

const find = (selector) => document.querySelector(selector);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const cards = new Map();
const range = find("#history-view form");
let site = null;

function route() {
  const [name, camera] = location.hash.slice(1).split("/");
  if (name === "edit") return { view: "editor", camera: decodeURIComponent(camera ?? "") };
  return { view: ["events", "history"].includes(name) ? name : "cameras" };
}

function render() {
  if (!site) return;
  const { view, camera } = route();
  const edited = site.cameras.find(({ name }) => name === camera);
  if (view === "editor" && !edited) return location.replace("#cameras");
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== `${view}-view`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${edited ? "cameras" : view}`;
  const watching = site.cameras.filter(({ available }) => available).length;
  find("#summary").textContent = `Watching ${watching} of ${site.cameras.length}`;
  find("footer").textContent = site.credit;
  showEditor(edited);
  if (view === "cameras") site.cameras.forEach(showCard);
  if (view === "history" && !range.elements.to.value) showDays(1);
}

function showCard(camera) {
  if (!cards.has(camera.name)) {
    const card = find("#card").content.firstElementChild.cloneNode(true);
    card.querySelector("h2").textContent = camera.name;
    card.querySelector("a").href = `#edit/${encodeURIComponent(camera.name)}`;
    cards.set(camera.name, find("#cameras-view").appendChild(card));
  }
  const card = cards.get(camera.name);
  const [state, picture, svg, counts] = [".state", ".picture", "svg", ".counts"].map((part) => card.querySelector(part));
  fill(state, camera.state, () => [(state.dataset.state = camera.state)]);
  showState(picture, camera);
  const places = camera.width ? camera.places : [];
  const draw = (place, index) => drawPlace(place, colourOf(place, index), scaleOf(picture, camera), picture.clientWidth);
  fill(svg, [places.map(({ name, points }) => [name, points]), picture.clientWidth], () => places.map(draw));
  const counted = camera.places.filter(({ kind }) => kind !== "ignore");
  fill(counts, counted, () => countRows(counted));
}

function eventRow(event) {
  const [day, time] = [event.time.slice(0, 10), event.time.slice(11, 19)]; // by the camera's clock
  const when = element("td", {}, time, element("small", {}, day === site.today ? "" : day));
  const where = element("td", {}, event.place, element("small", {}, event.camera));
  const what = element("td", { className: event.event }, EVENT_WORDS[event.event]);
  const snapshot = element("td");
  if (event.snapshot) {
    const image = element("img", { loading: "lazy", alt: "Snapshot", src: event.snapshot });
    snapshot.append(element("a", { href: event.snapshot, target: "_blank" }, image));
  }
  return element("tr", {}, when, where, what, snapshot);
}

let eventRows = new Map(); // kept, so that their pictures are fetched once

async function showEvents() {
  const events = await (await request("api/events")).json();
  const keyed = events.map((event) => [event.id + event.snapshot + site.today, event]);
  eventRows = new Map(keyed.map(([key, event]) => [key, eventRows.get(key) ?? eventRow(event)]));
  fill(find("#events-view tbody"), [...eventRows.keys()], () => eventRows.values());
  find("#events-view .hint").hidden = events.length > 0;
}

function showDays(days) {
  const { from, to, camera } = range.elements;
  if (camera.length === 1) camera.append(...site.cameras.map(({ name }) => new Option(name, name)));
  to.value = site.today;
  from.valueAsNumber = to.valueAsNumber - (days - 1) * 86_400_000;
  showHistory();
}

function showHistory() {
  range.elements.to.min = range.elements.from.value;
  if (!range.checkValidity()) return;
  const query = new FormData(range);
  find("iframe").contentWindow.location.replace(address("history/report.html", query));
  for (const link of range.querySelectorAll("a")) link.href = address(`history/${link.dataset.file}`, query);
}

function fitReport() {
  const frame = find("iframe");
  frame.style.height = `${frame.contentDocument.documentElement.offsetHeight + 4}px`;
}

async function update() {
  let notices;
  try {
    site = await (await request("api/site")).json();
    notices = site.outputs.filter(({ problem }) => problem).map(
      ({ name, problem, waiting }) => `${name}: ${problem}. Events waiting: ${waiting.toLocaleString()}.`,
    );
    render();
    if (route().view === "events") await showEvents();
    document.body.classList.remove("stale");
  } catch {
    notices = ["The service does not answer, so what is shown is out of date."];
    document.body.classList.add("stale");
  }
  fill(find("#notices"), notices, () => notices.map((notice) => element("p", {}, notice)));
}

function isInView(node) {
  const { top, bottom, height } = node.getBoundingClientRect();
  return height > 0 && bottom > 0 && top < innerHeight;
}

async function keepUpdating() {
  for (;;) await Promise.all([document.hidden || update(), pause(1)]);
}

async function keepPicturesFresh() {
  for (;;) {
    const pictures = [...document.querySelectorAll(".picture")].filter((one) => one.dataset.camera && isInView(one));
    const round = pause(Math.max(pictures.length / PICTURES_A_SECOND, 0.1));
    const loaded = await Promise.all((document.hidden ? [] : pictures).map(loadPicture));
    for (const show of loaded) show(); // together, as one repaint costs far less than many
    await round;
  }
}

range.onchange = showHistory;
for (const button of range.querySelectorAll("button")) button.onclick = () => showDays(Number(button.dataset.days));
find("iframe").onload = () => new ResizeObserver(fitReport).observe(find("iframe").contentDocument.documentElement);
addEventListener("resize", render);
addEventListener("hashchange", () => {
  if (route().view === "history" && range.elements.to.value) showHistory();
  render();
  update();
});
keepUpdating();
keepPicturesFresh();
