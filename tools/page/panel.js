// The panel: the model's facts, the search and the chosen node.
const LISTED = 200;
const search = byId("search");
const showsFolded = byId("folded");
const groupsModules = byId("grouped");
let found = null;
let listed = [];
let chosen = null;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function button(action, ...children) {
  const made = element("button", ...children);
  made.addEventListener("click", action);
  return made;
}

const link = (item, ...children) => button(() => goTo(item), ...children);

const facts = (pairs) => pairs.filter(([, value]) => value).flatMap(([key, ...value]) => (
  [element("dt", key), element("dd", ...value)]));

const costOf = (item) => (isTimed ? item.ms : item.flops) ?? 0;
const costText = (item) => (isTimed ? duration(item.ms) : withPrefix(item.flops, "FLOP"));

const visibleItems = () => items.filter((item) => showsFolded.checked || !item.isFolded);

// The box that holds `anchor`, one of the model's items, comes into the middle.
function redraw(anchor) {
  const shown = groupsModules.checked ? grouped(visibleItems()) : visibleItems();
  slowest = largest(shown.map((item) => item.ms ?? 0));
  byId("legend-top").textContent = duration(slowest);
  draw(shown);
  mark(found, chosen);
  if (anchor) bring(layout.homes.get(anchor));
}

function closeModule(name, anchor) {
  opened.delete(name);
  groupsModules.checked = true;
  redraw(anchor);
}

function choose(item) {
  chosen = item;
  const tensorFact = (key, tensor, to) => [key, to ? link(to, tensor.name) : tensor.name, ` ${typeOf(tensor)}`];
  const readers = [...new Set(item.results.flatMap((tensor) => [...tensor.readers]))];
  byId("details").hidden = false;
  byId("details").replaceChildren(element("h2", `${item.type} ${item.name}`), element("dl", ...facts([
    ["time", item.ms > 0 && `${duration(item.ms)}, ${(100 * item.ms / model.ms).toFixed(1)}% of all`],
    ...item.modules.map((name) => ["module", button(() => closeModule(name, item), `Close ${name}`)]),
    ["kernels", item.kernels?.join(", ")],
    ["arithmetic", item.flops > 0 && withPrefix(item.flops, "FLOP")],
    ["rate", item.flops > 0 && item.ms > 0 && withPrefix(item.flops / item.ms * 1000, "FLOP/s")],
    ...item.inputs.slice(0, LISTED).map((tensor) => tensorFact(tensor.constant ? "constant" : "reads", tensor, tensor.maker)),
    ...item.results.slice(0, LISTED).map((tensor) => tensorFact("gives", tensor)),
    ...readers.slice(0, LISTED).map((reader) => ["read by", link(reader, `${reader.type} ${reader.name}`)]),
  ])));
  [...byId("results").children].forEach((row, index) => row.classList.toggle("chosen", listed[index] === item));
  mark(found, chosen);
}

function goTo(item) {
  if (!layout.boxes.has(item)) {
    showsFolded.checked ||= Boolean(item.isFolded);
    open(item.modules);
    redraw();
  }
  choose(item);
  if (zoom < 0.6) zoomTo(1);
  bring(layout.boxes.get(item));
}

function list() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isSearch = words.length > 0;
  listed = isSearch
    ? items.filter((item) => words.every((word) => item.words.includes(word))).sort((a, b) => !!a.isFolded - !!b.isFolded)
    : items.filter((item) => costOf(item) > 0).sort((a, b) => costOf(b) - costOf(a));
  found = isSearch ? new Set(listed) : null;
  const heading = isSearch ? `${listed.length} found` : isTimed ? "Slowest nodes" : "Most arithmetic";
  byId("heading").textContent = listed.length > LISTED ? `${heading}: the first ${LISTED}` : heading;
  byId("results").replaceChildren(...listed.slice(0, LISTED).map((item) => link(item,
    element("b", item.type), element("span", item.name), element("small", costOf(item) > 0 ? costText(item) : ""))));
  mark(found, chosen);
}

search.addEventListener("input", list);
search.addEventListener("keydown", ({ key, shiftKey }) => {
  if (key !== "Enter" || listed.length === 0) return;
  const position = listed.indexOf(chosen);
  goTo(listed.at(shiftKey ? Math.max(position, 0) - 1 : (position + 1) % listed.length));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.select();
});
svg.addEventListener("click", ({ target }) => {
  const box = target.closest(".box");
  if (!box) return;
  const { members, opens } = box.item;
  if (!members) return (box.classList.contains("distant") ? goTo : choose)(box.item);
  open(opens);
  redraw(members[0]);
});
for (const checkbox of [showsFolded, groupsModules]) {
  checkbox.addEventListener("change", () => {
    const { y } = pointUnder(middleOfView());
    const distance = (item) => Math.abs(layout.homes.get(item).y - y);
    redraw(items.filter((item) => !item.isFolded).sort((a, b) => distance(a) - distance(b))[0]);
  });
}

const foldedCount = items.filter((item) => item.isFolded).length;
document.title = byId("title").textContent = model.model.split("/").at(-1);
byId("facts").append(...facts([
  ["format", [model.format, model.version].filter(Boolean).join(" ")],
  ["nodes", model.graph.nodes.length.toLocaleString("en")],
  ["parameters", `${model.parameters.toLocaleString("en")} in ${withPrefix(model.parameter_bytes, "B")}`],
  ["arithmetic", withPrefix(model.flops, "FLOP")],
  ["memory", `${withPrefix(model.planned_bytes, "B")} planned`],
  ["time", isTimed && duration(model.ms)],
]));
byId("folded-label").hidden = foldedCount === 0;
byId("folded-text").textContent = `Show ${foldedCount} folded nodes`;
byId("legend").hidden = !isTimed;
byId("legend").querySelector("i").style.background = `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(heat)})`;
const hasModules = grouped(visibleItems()).some((item) => item.members);
byId("grouped-label").hidden = !hasModules;
groupsModules.checked = hasModules && visibleItems().length >= GROUPS_FROM;
openLargest(visibleItems());
redraw();
list();
const start = [...layout.boxes.values()].find((box) => box.row === 0);
if (start) bring(start);
