
// The rows above the memory chart: steps, a lane for each group of recordings, collectives and faults.

const data = JSON.parse(byId("data").textContent);
const text = (index) => data.strings[index] ?? "";
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

const ROW_HEIGHT = 24;
const REACH = 6; // how far from a mark, in pixels, a click still counts

// The kinds of recording, by how each stands to the most similar earlier one. Each has a colour of its name.
const KINDS = {
  first: "first of its kind",
  moved: "inputs moved",
  reshaped: "other shapes or arguments",
  restructured: "other kernels",
  repeated: "like an earlier one",
};

const readSpan = ([begin, length, count, first]) => ({ begin, end: begin + length, count, first });

function readRecording(row) {
  const [group, step, nodes, replays, cost, stack, context, kind, ...rest] = row.slice(4);
  const [closest, difference, moved, previous, changes, range] = rest;
  const facts = { group, step, nodes, replays, cost, stack, context, closest, difference, moved, previous, changes };
  return { ...readSpan(row), ...facts, range: text(range), kind: text(kind), isRecording: true };
}

function readMarker([time, name, what, stack, context]) {
  return { begin: time, end: time, count: 1, name: text(name), what: text(what), stack, context };
}

const nameSteps = ({ first, count }) =>
  count > 1 ? `steps ${asNumber(first)}-${asNumber(first + count - 1)}` : `step ${asNumber(first)}`;

function describeRecording(span) {
  const more = span.count > 1 ? `, the first of ${asNumber(span.count)} here` : "";
  return `recording ${span.first}${more}: ${text(span.difference)}`;
}

// A layer is one kind of mark in a row. `inset` is the space above and below a mark; later layers lie on top.
function rowsOf(process) {
  const steps = {
    marks: process.steps.map(readSpan),
    draw: drawSteps,
    describe: (span) =>
      `${nameSteps(span)}: ${asDuration((span.end - span.begin) / span.count)}${span.count > 1 ? " each" : ""}`,
  };
  const phases = {
    marks: process.phases.map(([begin, end, name], index) => ({ begin, end, count: 1, name: text(name), index })),
    draw: drawPhases,
    describe: (phase) => `${phase.name}: ${asDuration(phase.end - phase.begin)}`,
  };
  const collectives = {
    marks: process.collectives.map(readSpan),
    colour: () => "collective",
    inset: 7,
    describe: ({ count, first }) => text(first) + (count > 1 ? ` and ${counted(count - 1, "more call")}` : ""),
  };
  const faults = {
    marks: process.markers.map(readMarker),
    draw: drawFaults,
    describe: (marker) => `${marker.name}: ${marker.what}`,
    selectable: true,
  };
  const lanes = process.lanes.map((lane) => ({
    name: text(lane.name),
    note: text(lane.totals),
    layers: [
      {
        marks: lane.replays.map(readSpan),
        colour: () => "replay",
        inset: 8,
        width: 1.5,
        describe: (span) => (span.count > 1 ? counted(span.count, "replay") : `replay of recording ${span.first}`),
      },
      {
        marks: lane.recordings.map(readRecording),
        colour: (recording) => recording.kind,
        inset: 4,
        width: 2,
        describe: describeRecording,
        selectable: true,
      },
    ],
  }));
  const rows = [
    { name: "phases", layers: [phases] },
    { name: "steps", layers: [steps] },
    ...lanes,
    { name: "collectives", layers: [collectives] },
    { name: "faults", layers: [faults] },
  ];
  return rows.filter((row) => row.layers.some((layer) => layer.marks.length));
}

// The marks in sight, with their edges in pixels.
function* placeMarks(layer, scale) {
  for (const mark of layer.marks) {
    if (mark.end < scale.from || mark.begin > scale.to) continue;
    const left = scale.x(Math.max(mark.begin, scale.from));
    yield [mark, left, Math.max(scale.x(Math.min(mark.end, scale.to)), left + (layer.width ?? 1))];
  }
}

function drawMarks(canvas, layer, scale, top) {
  let drawnTo = -1;
  for (const [mark, left, right] of placeMarks(layer, scale)) {
    if (Math.round(right) === drawnTo) continue;
    drawnTo = Math.round(right);
    canvas.fillStyle = scale.colour(layer.colour(mark));
    canvas.fillRect(Math.round(left), top + layer.inset, drawnTo - Math.round(left), ROW_HEIGHT - 2 * layer.inset);
  }
}

// Steps that are too narrow to see are drawn in runs of 10, 100 and so on.
function drawSteps(canvas, layer, scale, top) {
  const placed = [...placeMarks(layer, scale)];
  if (!placed.length) return;
  const widths = placed.map(([span, left, right]) => (right - left) / span.count).sort((a, b) => a - b);
  const inSight = placed.reduce((sum, [span]) => sum + span.count, 0);
  const width = Math.min(widths[widths.length >> 1], scale.width / inSight);
  const run = 10 ** Math.max(Math.ceil(Math.log10(5 / width)), 0);
  const blocks = [];
  for (const [span, left, right] of placed) {
    const last = blocks.at(-1);
    const joins = last && Math.floor((span.first - 1) / run) === Math.floor((last.first - 1) / run);
    if (joins) last.right = right;
    else blocks.push({ first: span.first, left, right });
  }
  let labelledTo = -Infinity;
  canvas.font = "11px system-ui, sans-serif";
  canvas.textBaseline = "middle";
  blocks.forEach((block, index) => {
    canvas.fillStyle = scale.colour(index % 2 ? "step-odd" : "step-even");
    canvas.fillRect(block.left, top + 3, block.right - block.left, ROW_HEIGHT - 6);
  });
  canvas.fillStyle = scale.colour("text");
  for (const block of blocks) {
    const label = asNumber(block.first);
    const room = canvas.measureText(label).width;
    if (block.left < labelledTo || (block === blocks[0] && block.right - block.left < room)) continue;
    canvas.fillText(label, block.left + 3, top + ROW_HEIGHT / 2 + 1);
    labelledTo = block.left + room + (block.right - block.left > room + 4 ? 4 : 24);
  }
}

function drawFaults(canvas, layer, scale, top) {
  canvas.fillStyle = scale.colour("error");
  for (const [, left] of placeMarks(layer, scale)) {
    canvas.fillRect(left - 0.5, top + 8, 1, scale.bottom - top - 8);
    canvas.fill(new Path2D(`M${left - 6} ${top + 5} h12 l-6 12 z`));
  }
}

function drawRows(canvas, rows, scale, selected) {
  rows.forEach((row, index) => {
    const top = scale.top + index * ROW_HEIGHT;
    canvas.fillStyle = scale.colour("rule");
    canvas.fillRect(scale.x(scale.from), top + ROW_HEIGHT - 0.5, scale.width, 1);
    for (const layer of row.layers) {
      (layer.draw ?? drawMarks)(canvas, layer, scale, top);
      if (!selected?.isRecording || !layer.marks.includes(selected)) continue;
      canvas.strokeStyle = scale.colour("text");
      canvas.lineWidth = 1.5;
      for (const [, left, right] of placeMarks({ ...layer, marks: [selected] }, scale))
        canvas.strokeRect(left - 2, top + 2, right - left + 4, ROW_HEIGHT - 4);
    }
  });
}

// The mark nearest to a point. For a click only those count that have details to show.
function markAt(rows, scale, x, y, forClick) {
  let found = null;
  for (const layer of rows[Math.floor((y - scale.top) / ROW_HEIGHT)]?.layers ?? []) {
    if (forClick && !layer.selectable) continue;
    for (const [mark, left, right] of placeMarks(layer, scale)) {
      const distance = Math.max(left - x, x - right, 0);
      if (distance <= (found?.distance ?? REACH)) found = { mark, layer, distance };
    }
  }
  return found;
}

function drawPhases(canvas, layer, scale, top) {
  canvas.font = "11px system-ui, sans-serif";
  canvas.textBaseline = "middle";
  for (const [phase, left, right] of placeMarks(layer, scale)) {
    canvas.fillStyle = scale.colour(phase.index % 2 ? "step-odd" : "step-even");
    canvas.fillRect(left, top + 3, right - left, ROW_HEIGHT - 6);
    canvas.fillStyle = scale.colour("text");
    if (canvas.measureText(phase.name).width + 8 < right - left) canvas.fillText(phase.name, left + 4, top + ROW_HEIGHT / 2);
  }
}
