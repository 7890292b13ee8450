// The graph and the map beside it. Names reach the page only as text.
const view = byId("view");
const svg = byId("graph");
const map = byId("map");
let layout;
let chosenEdges;
let zoom = 1;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const ruler = document.createElement("canvas").getContext("2d");

function linesOf(item) {
  const tensor = item.results[0] ?? item.inputs[0];
  return [item.ms > 0 ? `${item.type} · ${duration(item.ms)}` : item.type, item.name, tensor ? typeOf(tensor) : ""];
}

// With the fonts of page.css.
const widthOf = (item) => Math.ceil(30 + Math.max(110, ...linesOf(item).map((line, index) => {
  ruler.font = `${index === 0 ? "600 12px" : "10px"} system-ui, sans-serif`;
  return ruler.measureText(line).width;
})));

function pathOf({ spots }) {
  return spots.slice(1).map(({ x, y, item }, index) => {
    const from = spots[index];
    const [top, middle] = [from.y + BOX.height, (from.y + BOX.height + y) / 2];
    const end = item ? `m-3-5l3 5l3-5` : `v${BOX.height}`;
    return `M${from.x} ${top}C${from.x} ${middle} ${x} ${middle} ${x} ${y}${end}`;
  }).join("");
}

function drawBox(spot) {
  const { item, isDistant, width } = spot;
  const [title, name, type] = linesOf(item);
  const kind = isDistant ? "distant" : item.members ? "module" : item.isFolded ? "folded" : "";
  const fill = isDistant ? "#f1f3f6" : colourOf(item);
  spot.element = shape("g", { class: `box ${kind}`, transform: `translate(${spot.x} ${spot.y})` },
    shape("title", {}, `${item.type} ${item.name}`),
    shape("rect", { x: -width / 2, width, ...BOX, rx: item.isPort ? 20 : 5, fill }),
    shape("text", { y: 15, class: "title" }, isDistant ? `↑ ${item.type}` : title),
    shape("text", { y: 28 }, name),
    shape("text", { y: 40 }, type));
  spot.element.item = item;
  return spot.element;
}

function draw(shown) {
  layout = layOut(shown, widthOf);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
  for (const { x, y, routes } of layout.boxes.values()) {
    const stub = routes.some(({ spots }) => spots[0].isDistant) ? `M${x + 60} ${y + BOX.height}v12m-3-5l3 5l3-5` : "";
    if (routes.length > 0) svg.append(shape("path", { class: "edges", d: routes.map(pathOf).join("") + stub }));
  }
  chosenEdges = svg.appendChild(shape("path", { class: "edges chosen" }));
  for (const spot of layout.spots) if (spot.item) svg.append(drawBox(spot));
  zoomTo(zoom);
}

function mark(found, chosen) {
  svg.classList.toggle("searching", found !== null);
  for (const [item, { element }] of layout.boxes) {
    element.classList.toggle("found", (item.members ?? [item]).some((member) => found?.has(member)));
    element.classList.toggle("chosen", item === chosen);
  }
  const box = layout.boxes.get(chosen);
  const arriving = box?.sources.flatMap((source) => source.routes.filter((route) => route.reader === box));
  chosenEdges.setAttribute("d", box ? [...arriving, ...box.routes].map(pathOf).join("") : "");
  drawMap();
}

function middleOfView() {
  const { left, top } = view.getBoundingClientRect();
  return { x: left + view.clientWidth / 2, y: top + view.clientHeight / 2 };
}

function pointUnder(screen) {
  const { left, top } = svg.getBoundingClientRect();
  return { x: (screen.x - left) / zoom, y: (screen.y - top) / zoom };
}

function bring(point, screen = middleOfView()) {
  const now = pointUnder(screen);
  view.scrollBy((point.x - now.x) * zoom, (point.y - now.y) * zoom);
  drawMap();
}

function zoomTo(factor, screen = middleOfView()) {
  const point = pointUnder(screen);
  zoom = Math.min(3, Math.max(0.05, factor));
  svg.setAttribute("width", layout.width * zoom);
  svg.setAttribute("height", layout.height * zoom);
  svg.classList.toggle("far", zoom < 0.3);
  bring(point, screen);
}

// The whole graph squeezed into a strip, with what is slow or found on top.
function drawMap() {
  [map.width, map.height] = [map.clientWidth * devicePixelRatio, map.clientHeight * devicePixelRatio];
  const pen = map.getContext("2d");
  const [across, down] = [map.width / layout.width, map.height / layout.height];
  const paint = (colour, least, keep) => {
    for (const { item, x, y, element, width: whole } of layout.boxes.values()) {
      if (!keep(item, element)) continue;
      const width = Math.max(whole * across, least * 2);
      pen.fillStyle = colour(item);
      pen.fillRect(x * across - width / 2, y * down, width, Math.min(Math.max(BOX.height * down, least), 12));
    }
  };
  paint(() => "#ccd2dc", 1, () => true);
  paint(colourOf, 3, (item) => (isTimed ? item.ms > slowest / 5 : item.flops > 0));
  paint(() => "#7a2fd0", 3, (_, element) => element.classList.contains("found"));
  pen.strokeStyle = "#1d56c4";
  pen.lineWidth = 1.5 * devicePixelRatio;
  const [x, y] = [across / zoom, down / zoom];
  pen.strokeRect(view.scrollLeft * x, view.scrollTop * y, view.clientWidth * x, view.clientHeight * y);
}

view.addEventListener("scroll", drawMap);
addEventListener("resize", drawMap);
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomTo(zoom * Math.exp(-Math.max(-50, Math.min(50, event.deltaY)) / 200), event);
}, { passive: false });
svg.addEventListener("mousemove", (event) => {
  if (event.buttons === 1) view.scrollBy(-event.movementX, -event.movementY);
});
for (const type of ["pointerdown", "pointermove"]) {
  map.addEventListener(type, ({ buttons, offsetX, offsetY }) => {
    if (buttons !== 1) return;
    bring({ x: offsetX / map.clientWidth * layout.width, y: offsetY / map.clientHeight * layout.height });
  });
}
byId("zoom-in").addEventListener("click", () => zoomTo(zoom * 1.5));
byId("zoom-out").addEventListener("click", () => zoomTo(zoom / 1.5));
