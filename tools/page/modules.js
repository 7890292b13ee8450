// Modules, from names such as "/encoder/layer.0/attention/MatMul". A closed one is drawn as a single box.
const GROUPS_FROM = 150; // Nodes. A smaller graph is drawn whole at first.
const FIRST_BOXES = 60;

for (const item of items) {
  const separator = item.name.includes("/") ? "/" : ".";
  const parts = item.isPort ? [] : item.name.split(separator).slice(0, -1);
  item.modules = parts.map((_, index) => parts.slice(0, index + 1).join(separator)).filter(Boolean);
}

// A node that TorchScript has inlined, such as "Add_5591", goes beside the module before it.
items.forEach((item, index) => {
  const before = items[index - 1];
  if (item.isPort || /[/.]/.test(item.name) || !before) return;
  item.modules = before.modules.slice(0, before.isAdopted ? undefined : -1);
  item.isAdopted = true;
});

const opened = new Set();
const closedModuleOf = (item) => item.modules.find((name) => !opened.has(name));
const sum = (members, key) => members.reduce((total, member) => total + (member[key] ?? 0), 0);

function boxFor(members, depth) {
  if (members.length === 1) return members[0];
  // It takes the name of the innermost module that holds them all.
  const shared = members[0].modules.filter((name, index) => members.every((member) => member.modules[index] === name));
  return {
    members, type: `${members.length} nodes`, name: shared.at(-1), modules: shared.slice(0, depth), opens: shared,
    inputs: members.flatMap((member) => member.inputs), results: members.at(-1).results,
    flops: sum(members, "flops"), ms: sum(members, "ms"),
  };
}

// Only neighbours in the order of running share a box, so no edge can lead back up.
function grouped(shown) {
  const runs = [];
  for (const item of shown) {
    const name = closedModuleOf(item);
    if (name && runs.at(-1)?.name === name) runs.at(-1).members.push(item);
    else runs.push({ name, members: [item] });
  }
  return runs.map(({ name, members }) => boxFor(members, members[0].modules.indexOf(name)));
}

const open = (names) => names.forEach((name) => opened.add(name));

// The largest modules first, for as long as the picture stays small.
function openLargest(shown) {
  const tooLarge = new Set();
  for (let round = 0; round < 2 * FIRST_BOXES; ++round) {
    const boxes = grouped(shown);
    const [group] = boxes.filter((box) => box.members && !tooLarge.has(box.name))
      .sort((a, b) => b.members.length - a.members.length);
    if (!group) return;
    const added = group.opens.filter((name) => !opened.has(name));
    open(added);
    if (boxes.filter((box) => box.members).length === 1 || grouped(shown).length <= FIRST_BOXES) continue;
    for (const name of added) opened.delete(name);
    tooLarge.add(group.name);
  }
}
