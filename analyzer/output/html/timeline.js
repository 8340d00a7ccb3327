
// The timeline: one dygraph of stacked memory, whose upper part is left free for the rows.

const MEMORY_HEIGHT = 230;
const GAP = 14; // between the rows and the memory
const AXIS_HEIGHT = 22;
const SHORTEST_VIEW = 50;
const LAST_STEPS = 3;

const view = { chart: null, process: null, rows: [], memory: null, hidden: new Set(), selected: null, range: [0, 1] };

const allLanes = data.processes.flatMap((process) => process.lanes);
const longestName = Math.max(...allLanes.map((lane) => text(lane.name).length), 0);
const LABEL_WIDTH = Math.min(Math.max(7 * longestName, 70), 240, innerWidth / 4);

const NO_MEMORY = { times: [], inUse: [], parts: [] };
const shownParts = () => view.memory.parts.filter((part) => !view.hidden.has(part));
const rowsHeight = () => view.rows.length * ROW_HEIGHT;

// The index of the level that holds at this time, or -1.
function levelAt(time) {
  let [low, high] = [0, view.memory.times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = view.memory.times[middle] <= time ? [middle + 1, high] : [low, middle];
  }
  return low - 1;
}

const bytesAt = (part, level) => (part.units[level] ?? 0) * data.bytesPerUnit;

// Every two pixels show the fullest moment in them, so that a peak is never lost and a dense stretch is not noise.
function sampleMemory([from, to]) {
  const parts = shownParts().reverse(); // dygraphs stacks the last series lowest
  const point = (time, level) => [time, ...(parts.length ? parts.map((part) => bytesAt(part, level)) : [0])];
  const { times, inUse } = view.memory;
  const columns = Math.max(Math.round((byId("chart").clientWidth - LABEL_WIDTH) / 2), 1);
  const points = [];
  for (let column = 0, level = levelAt(from); column < columns; column++) {
    let fullest = level;
    const [begin, end] = [column, column + 1].map((edge) => from + ((to - from) * edge) / columns);
    for (; times[level + 1] < end; level++) if (inUse[level + 1] >= (inUse[fullest] ?? 0)) fullest = level + 1;
    if (begin < view.process.end) points.push(point(begin, fullest));
  }
  const last = Math.min(to, view.process.end);
  return [...points, point(last, levelAt(last))];
}

function memoryOptions(range) {
  const points = sampleMemory(range);
  const parts = shownParts().reverse();
  const highest = Math.max(...points.map((point) => point.slice(1).reduce((sum, bytes) => sum + bytes)), 1024);
  view.highest = highest;
  return {
    file: points,
    labels: points[0].map((_, index) => `series ${index}`),
    colors: parts.map((part) => colour(`part-${part.colour}`)),
    dateWindow: range,
    valueRange: [0, (highest * (MEMORY_HEIGHT + GAP + rowsHeight())) / MEMORY_HEIGHT],
  };
}

function wholeRun() {
  const { begin, end } = view.process;
  return [begin, Math.max(end + (end - begin) / 100, begin + SHORTEST_VIEW)];
}

function setRange(from, to) {
  const [begin, end] = wholeRun();
  const length = Math.min(Math.max(to - from, SHORTEST_VIEW), end - begin);
  const start = Math.min(Math.max(from, begin), end - length);
  view.range = [start, start + length];
  view.chart.updateOptions(memoryOptions(view.range));
}

function zoom(factor, centre = (view.range[0] + view.range[1]) / 2) {
  setRange(...view.range.map((edge) => centre + (edge - centre) * factor));
}

// From the start of a step to the last step's end, or to the last fault.
function rangeFrom(step) {
  const steps = view.process.steps.map(readSpan);
  if (steps.length < 2) return wholeRun();
  const faults = view.process.markers.map(readMarker).filter((marker) => marker.stack);
  const from = steps.at(Math.max(step, 1 - steps.length)).begin;
  const to = Math.max(steps.at(-1).end, ...faults.map((fault) => fault.begin));
  return [from - (to - from) / 100, to + (to - from) / 100];
}

// Imports and compiling can take most of a short run, and would squeeze its steps into a corner.
function firstRange() {
  const [training, whole] = [rangeFrom(1), wholeRun()];
  const marks = view.rows.flatMap((row) => row.layers).flatMap((layer) => (layer.selectable ? layer.marks : []));
  const hidesMost = marks.filter((mark) => mark.end < training[0]).length > marks.length / 2;
  return !hidesMost && training[1] - training[0] < (whole[1] - whole[0]) * 0.6 ? training : whole;
}

function scaleOf(chart) {
  const area = chart.getArea();
  const [from, to] = chart.xAxisRange();
  const colours = {};
  const x = (time) => area.x + ((time - from) / (to - from)) * area.w;
  const cached = (name) => (colours[name] ??= colour(name));
  return { from, to, x, top: area.y, bottom: area.y + area.h, width: area.w, colour: cached };
}

function timeTicks(from, to, pixels) {
  const least = ((to - from) / pixels) * 100;
  const decimal = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least)));
  const clock = [15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200, 86400].map((s) => s * 1e6);
  const step = [...(least > 1e7 ? clock : []), ...decimal].find((candidate) => candidate >= least);
  const first = Math.ceil(from / step);
  const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
  return times.map((time) => ({ v: time, label: asTime(time, step) }));
}

function memoryTicks() {
  const step = 2 ** Math.ceil(Math.log2(view.highest / 5));
  const levels = Array.from({ length: Math.floor(view.highest / step) + 1 }, (_, index) => index * step);
  return levels.map((bytes) => ({ v: bytes, label: asBytes(bytes) }));
}

function pointerOf(event) {
  const box = byId("chart").getBoundingClientRect();
  const [x, y] = [event.clientX - box.left, event.clientY - box.top];
  return { x, y, time: view.chart.toDataXCoord(x) };
}

function swatch(name) {
  const made = element("i", "swatch");
  made.style.background = `var(--${name})`;
  return made;
}

function tipAt({ x, y, time }) {
  if (time < view.range[0] || time > view.range[1]) return [];
  if (y < rowsHeight()) {
    const found = markAt(view.rows, scaleOf(view.chart), x, y, false);
    return found ? [found.layer.describe(found.mark)] : [];
  }
  const step = view.process.steps.map(readSpan).find((span) => span.begin <= time && time <= span.end);
  const when = asTime(time, (view.range[1] - view.range[0]) / 1000) + (step ? `, ${nameSteps(step)}` : "");
  const size = (part) => element("b", "", asBytes(bytesAt(part, levelAt(time))));
  const line = (part) => element("div", "", swatch(`part-${part.colour}`), text(part.name), size(part));
  return [when, ...shownParts().reverse().map(line)];
}

function showTip(event) {
  const pointer = pointerOf(event);
  const content = event.buttons ? [] : tipAt(pointer);
  const tip = byId("tip");
  tip.hidden = !content.length;
  tip.replaceChildren(...content);
  const flips = pointer.x + tip.offsetWidth + 16 > byId("chart").clientWidth;
  tip.style.left = `${Math.max(flips ? pointer.x - tip.offsetWidth - 12 : pointer.x + 12, 0)}px`;
  tip.style.top = `${pointer.y + 14}px`;
  byId("chart").style.cursor = markAt(view.rows, scaleOf(view.chart), pointer.x, pointer.y, true) ? "pointer" : "";
}

function select(mark, layer) {
  view.selected = mark;
  showDetails(mark, view.process, layer.marks, (other) => select(other, layer));
  const [from, to] = view.range;
  const shift = mark.end < from || mark.begin > to ? mark.begin - (from + to) / 2 : 0;
  setRange(from + shift, to + shift);
}

// dygraphs' own drag would zoom the vertical axis too, which the rows share. So a drag selects only time.
function beginDrag(event) {
  if (event.button) return;
  event.preventDefault();
  const start = pointerOf(event);
  const [from, to] = view.range;
  const band = element("div", "band");
  const move = (moved) => {
    const { x } = pointerOf(moved);
    const shift = ((start.x - x) / view.chart.getArea().w) * (to - from);
    if (event.shiftKey) return setRange(from + shift, to + shift);
    Object.assign(band.style, { left: `${Math.min(x, start.x)}px`, width: `${Math.abs(x - start.x)}px` });
    byId("plot").append(band);
  };
  const finish = (lifted) => {
    removeEventListener("mousemove", move);
    band.remove();
    const end = pointerOf(lifted);
    const found = markAt(view.rows, scaleOf(view.chart), end.x, end.y, true);
    if (Math.abs(end.x - start.x) < REACH && found) select(found.mark, found.layer);
    else if (Math.abs(end.x - start.x) >= REACH && !event.shiftKey)
      setRange(Math.max(Math.min(start.time, end.time), from), Math.min(Math.max(start.time, end.time), to));
  };
  addEventListener("mousemove", move);
  addEventListener("mouseup", finish, { once: true });
}

function zoomByWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(Math.exp(Math.max(Math.min(event.deltaY, 50), -50) / 150), pointerOf(event).time);
}

function createChart() {
  view.chart?.destroy();
  byId("chart").style.height = `${rowsHeight() + GAP + MEMORY_HEIGHT + AXIS_HEIGHT}px`;
  const { file, ...options } = memoryOptions(view.range);
  const axis = { gridLineColor: colour("rule"), axisLineColor: colour("rule"), axisLabelFontSize: 11 };
  view.chart = new Dygraph(byId("chart"), file, {
    ...options,
    stackedGraph: true,
    stepPlot: true,
    fillAlpha: 1,
    strokeWidth: 0,
    highlightCircleSize: 0,
    legend: "never",
    xAxisHeight: AXIS_HEIGHT,
    interactionModel: { mousedown: beginDrag, dblclick: () => setRange(...wholeRun()), willDestroyContextMyself: true },
    axes: {
      x: { ...axis, ticker: timeTicks, axisLabelWidth: 100, drawGrid: false },
      y: { ...axis, ticker: memoryTicks, axisLabelWidth: LABEL_WIDTH },
    },
    underlayCallback: (canvas, area, chart) => drawRows(canvas, view.rows, scaleOf(chart), view.selected),
  });
}

function partToggle(part) {
  const box = Object.assign(element("input", ""), { type: "checkbox", checked: !view.hidden.has(part) });
  box.onchange = () => {
    view.hidden[box.checked ? "delete" : "add"](part);
    setRange(...view.range);
  };
  const peak = element("span", "hint", `up to ${asBytes(Math.max(...part.units) * data.bytesPerUnit)}`);
  const label = element("label", "", box, swatch(`part-${part.colour}`), text(part.name), peak);
  label.title = part.isRest ? "the context, loaded kernels, and other processes" : "";
  return label;
}

function showDevice(index) {
  view.memory = view.process.memory[index] ?? NO_MEMORY;
  // What is not the job's own would flatten the rest of the chart, if it is the larger part.
  const peak = (part) => Math.max(...part.units);
  const own = view.memory.parts.reduce((sum, part) => sum + (part.isRest ? 0 : peak(part)), 0);
  view.hidden = new Set(view.memory.parts.filter((part) => part.isRest && peak(part) > own / 2));
  byId("memory-legend").replaceChildren(...view.memory.parts.map(partToggle));
  createChart();
}

function fillMenu(id, names) {
  byId(id).replaceChildren(...names.map((name, index) => new Option(name, index)));
  byId(id).hidden = names.length < 2;
}

function rowLabel(row) {
  const label = element("div", row.note ? "lane" : "", row.name);
  label.title = row.note ? `group ${row.name}: ${row.note}` : row.name;
  label.style.height = label.style.lineHeight = `${ROW_HEIGHT}px`;
  return label;
}

function rowLegend() {
  const recordings = view.rows.flatMap((row) => row.layers.flatMap((layer) => layer.marks));
  const kinds = Object.keys(KINDS).filter((kind) => recordings.some((mark) => mark.kind === kind));
  const entry = (name, words) => element("span", "", swatch(name), words);
  const entries = kinds.map((kind) => entry(kind, KINDS[kind]));
  return kinds.length ? [element("span", "hint", "recordings:"), ...entries, entry("replay", "replay")] : [];
}

function showProcess(index) {
  const isFirst = !view.process;
  view.process = data.processes[index];
  view.rows = rowsOf(view.process);
  view.selected = null;
  view.range = isFirst ? firstRange() : view.range;
  byId("process").value = index;
  byId("details").hidden = true;
  byId("labels").replaceChildren(...view.rows.map(rowLabel));
  byId("row-legend").replaceChildren(...rowLegend());
  byId("training").disabled = byId("last").disabled = view.process.steps.length < 2;
  fillMenu("device", view.process.memory.map((memory) => `device ${memory.device}`));
  showDevice(0);
  if (!isFirst) setRange(...view.range);
}

fillMenu("process", data.processes.map((process) => text(process.name)));
byId("labels").style.width = `${LABEL_WIDTH}px`;
byId("process").onchange = (event) => showProcess(event.target.value);
byId("device").onchange = (event) => showDevice(event.target.value);
byId("whole").onclick = () => setRange(...wholeRun());
byId("training").onclick = () => setRange(...rangeFrom(1));
byId("last").onclick = () => setRange(...rangeFrom(-LAST_STEPS));
byId("in").onclick = () => zoom(0.5);
byId("out").onclick = () => zoom(2);
byId("chart").onmousemove = showTip;
byId("chart").onmouseleave = () => (byId("tip").hidden = true);
byId("chart").addEventListener("wheel", zoomByWheel, { passive: false });
for (const link of document.querySelectorAll("[data-chart]")) link.onclick = () => showProcess(link.dataset.chart);
matchMedia("(prefers-color-scheme: dark)").onchange = createChart;
showProcess(0);
