// A layered drawing: boxes are dealt to rows, ordered to cross few edges, and moved towards their neighbours.
const BOX = { height: 46 };
const ROW_PITCH = 70;
const MARGIN = 40;
// An edge over more rows is not drawn; a small box beside its end names its start. So the work is linear in the nodes.
const LONGEST_EDGE = 24;

const newSpot = (row, width, more) => ({ row, width, x: 0, above: [], below: [], ...more });

function join(upper, lower) {
  upper.below.push(lower);
  lower.above.push(upper);
}

function dealToRows(shown, widthOf) {
  const boxes = new Map(shown.map((item) => [item, newSpot(0, widthOf(item), { item, readers: [] })]));
  const homes = new Map(shown.flatMap((item) => (item.members ?? [item]).map((member) => [member, boxes.get(item)])));
  for (const [item, box] of boxes) {
    box.sources = [...new Set(item.inputs.map((tensor) => homes.get(tensor.maker)))].filter((home) => home && home !== box);
    for (const source of box.sources) source.readers.push(box);
    box.row = largest(box.sources.map((source) => source.row + 1));
  }
  // A side branch sinks to where it is needed.
  for (const box of [...boxes.values()].reverse()) {
    if (box.readers.length > 0 && box.readers.length >= box.sources.length) {
      box.row = box.readers.reduce((row, reader) => Math.min(row, reader.row - 1), Infinity);
    }
  }
  return { boxes, homes };
}

// Gives the spots that are added. The edges from one box share a line through the rows between.
function route(box) {
  const added = [];
  const line = [box];
  box.routes = [];
  for (const reader of box.readers) {
    const span = reader.row - box.row;
    if (span > LONGEST_EDGE) {
      added.push(newSpot(reader.row - 1, box.width, { item: box.item, isDistant: true }));
      join(added.at(-1), reader);
      box.routes.push({ reader, spots: [added.at(-1), reader] });
      continue;
    }
    while (line.length < span) {
      added.push(newSpot(box.row + line.length, 0));
      join(line.at(-1), added.at(-1));
      line.push(added.at(-1));
    }
    join(line[span - 1], reader);
    box.routes.push({ reader, spots: [...line.slice(0, span), reader] });
  }
  return added;
}

// Where its neighbours would have a spot. Lines pull harder on each other, which keeps them straight.
function pull(spot, sides) {
  let [sum, weight] = [0, 0];
  for (const other of sides.flatMap((side) => spot[side])) {
    const strength = spot.item && other.item ? 2 : !spot.item && !other.item ? 6 : 1;
    sum += other.x * strength;
    weight += strength;
  }
  return weight > 0 ? { x: sum / weight, weight } : { x: spot.x, weight: 0.01 };
}

// As near to `wish` as the row's order allows, by least squares: spots that would overlap move as one block.
function settle(row) {
  const blocks = [];
  row.forEach((spot, index) => {
    const left = row[index - 1];
    spot.offset = left ? left.offset + (left.width + spot.width) / 2 + (left.item && spot.item ? 20 : 14) : 0;
    const block = { x: spot.wish.x - spot.offset, weight: spot.wish.weight, first: index };
    while (blocks.length > 0 && blocks.at(-1).x >= block.x) {
      const { x, weight, first } = blocks.pop();
      block.x = (block.x * block.weight + x * weight) / (block.weight + weight);
      block.weight += weight;
      block.first = first;
    }
    blocks.push(block);
  });
  blocks.forEach(({ x, first }, index) => {
    for (const spot of row.slice(first, blocks[index + 1]?.first)) spot.x = x + spot.offset;
  });
}

function sweep(rows, sides, mayReorder) {
  for (const row of rows) {
    for (const spot of row) spot.wish = pull(spot, sides);
    if (mayReorder) row.sort((a, b) => a.wish.x - b.wish.x);
    for (const spot of row) spot.wish.x *= 0.98; // Or a deep graph would drift sideways.
    settle(row);
  }
}

// A chain, or a line, hangs straight from its top.
function straighten(rows) {
  for (const row of rows) {
    for (const spot of row) {
      const [upper, another] = spot.above;
      const follows = upper && !another && (upper.below.length === 1 || (!upper.item && !spot.item));
      spot.wish = follows ? { x: upper.x, weight: 100 } : { x: spot.x, weight: 1 };
    }
    settle(row);
  }
}

// `homes` has the box that each of the model's items is in.
function layOut(shown, widthOf) {
  const { boxes, homes } = dealToRows(shown, widthOf);
  const spots = [...boxes.values()].flatMap((box) => [box, ...route(box)]);
  const rows = Array.from({ length: largest(spots.map((spot) => spot.row + 1)) }, () => []);
  for (const spot of spots) rows[spot.row].push(spot);
  const upwards = [...rows].reverse();
  for (let round = 0; round < 8; ++round) {
    const isOrdering = round < 4;
    sweep(upwards, isOrdering ? ["below"] : ["above", "below"], isOrdering && round > 0);
    sweep(rows, isOrdering ? ["above"] : ["above", "below"], isOrdering);
  }
  straighten(rows);
  const left = largest(spots.map((spot) => spot.width / 2 - spot.x)) + MARGIN;
  for (const spot of spots) {
    spot.x = Math.round(spot.x + left);
    spot.y = MARGIN + spot.row * ROW_PITCH;
  }
  const width = largest(spots.map((spot) => spot.x + spot.width / 2)) + MARGIN;
  return { boxes, homes, spots, width, height: rows.length * ROW_PITCH + 2 * MARGIN };
}
