// The model's inputs, nodes and outputs as items of one kind, and the words for them.
const model = JSON.parse(document.getElementById("data").textContent);
const tensors = model.graph.tensors;
const isTimed = "ms" in model;

const byId = (id) => document.getElementById(id);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const typeOf = (tensor) => `${tensor.dtype}[${tensor.shape}]`;
const duration = (ms) => (ms < 0.1 ? `${Number((ms * 1000).toPrecision(2))} µs` : `${Number(ms.toPrecision(3))} ms`);

function withPrefix(amount, unit) {
  const step = Math.min(5, Math.max(0, Math.floor(Math.log10(amount / 0.9995) / 3)));
  return `${Number((amount / 1000 ** step).toPrecision(3))} ${["", "k", "M", "G", "T", "P"][step]}${unit}`;
}

// Each after those that it reads. An item is folded if its results follow from the sizes and the weights alone.
const items = [
  ...Object.keys(model.inputs).map((_, index) => (
    { isPort: true, type: "input", name: tensors[index].name, inputs: [], results: [index] })),
  ...model.graph.nodes.map((node) => (
    { ...node, isFolded: node.results.length > 0 && node.results.every((index) => tensors[index].constant) })),
  ...model.graph.outputs.map((index) => (
    { isPort: true, type: "output", name: tensors[index].name, inputs: [index], results: [] })),
];
for (const tensor of tensors) tensor.readers = new Set();
for (const item of items) {
  item.inputs = item.inputs.map((index) => tensors[index]);
  item.results = item.results.map((index) => tensors[index]);
  for (const tensor of item.inputs) tensor.readers.add(item);
  for (const tensor of item.results) tensor.maker = item;
  const named = [...item.results, ...item.inputs.filter((tensor) => !tensor.maker)];
  item.words = [item.type, item.name, ...named.map((tensor) => tensor.name)].join("\n").toLowerCase();
}

let slowest = 0; // Of the boxes that are drawn.

// From white through yellow to a red that dark text can still be read on.
const heat = (share) => `hsl(${52 - 46 * share} 96% ${100 - 36 * Math.sqrt(share)}%)`;

function colourOf(item) {
  if (item.isPort) return "#dcebe1";
  if (isTimed) return heat(item.ms / (slowest || 1));
  return item.flops > 0 ? "#cfdefa" : "#fff";
}
