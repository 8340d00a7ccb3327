
// The panel that a click on a recording or a fault opens.

const OWNER_FRAMEWORK = 0;

function framesOf(stack) {
  const frames = [];
  for (let index = stack; index && frames.length < data.frames.length; index = data.frames[index][0]) {
    const [, file, line, name, owner, source] = data.frames[index];
    frames.push({ file: text(file), line, name: text(name), isOwn: owner !== OWNER_FRAMEWORK, source: text(source) });
  }
  return frames;
}

const placeOf = (frame) => `${frame.file.split("/").pop()}${frame.line ? `:${frame.line}` : ""}`;

function frameElement(frame) {
  const place = element("span", "place", placeOf(frame));
  place.title = frame.file;
  const source = frame.source && element("div", "source", frame.source);
  return element("div", frame.isOwn ? "frame own" : "frame", place, ` ${frame.name}`, source);
}

// Innermost first. Runs of the framework's frames are folded, unless there is nothing else to show.
function stackElement(stack, hasSequel = false) {
  const frames = framesOf(stack);
  const list = element("div", "stack", frames.length ? "" : "no stack was recorded");
  for (let at = 0; at < frames.length; ) {
    const next = frames.findIndex((frame, index) => index >= at && frame.isOwn);
    const run = frames.slice(at, next === at ? at + 1 : next < 0 ? frames.length : next);
    const summary = element("summary", "", `${counted(run.length, "frame")} of the framework`);
    if (run.length === 1 || (run.length === frames.length && !hasSequel)) list.append(...run.map(frameElement));
    else list.append(element("details", "", summary, ...run.map(frameElement)));
    at += run.length;
  }
  return list;
}

function whereElement(mark) {
  const started = mark.context && [element("h4", "", "Set going by"), stackElement(mark.context)];
  const stack = stackElement(mark.stack, Boolean(started));
  return element("div", "", element("h4", "", "Stack, innermost first"), stack, ...(started || []));
}

function movedElement([size, stack]) {
  const frames = framesOf(stack);
  const own = frames.find((frame) => frame.isOwn) ?? frames[0];
  const summary = element("summary", "", `${text(size)}, allocated at ${own ? placeOf(own) : "an unknown place"}`);
  return element("details", "", summary, stackElement(stack));
}

function differenceElement(recording, process) {
  const { previous, closest } = recording;
  const column = element("div", "difference");
  const add = (heading, ...lines) =>
    column.append(element("h4", "", heading), ...lines.map((line) => element("div", "line", line)));
  if (!previous) add("What differs", "It is the first recording of its group.");
  else add(`Against recording ${previous}, the one before it`, ...recording.changes.map(text));
  if (closest && closest !== previous)
    add(`Against recording ${closest}, the most like it`, text(recording.difference));
  column.append(...recording.moved.map(movedElement));
  const rank = process.rank === null ? "" : ` --rank ${process.rank}`;
  const command = `graphwatch diff${rank} --recordings ${closest},${recording.first} TRACE`;
  if (closest) column.append(element("p", "hint", "Node by node: ", element("code", "", command)));
  return column;
}

function recordingFacts(recording) {
  const facts = [
    `group ${recording.group}`,
    recording.step ? `step ${asNumber(recording.step)}` : "start-up",
    recording.range && `in ${recording.range}`,
    recording.nodes !== null && counted(recording.nodes, "node"),
    `cost ${asDuration(recording.cost)}`,
    counted(recording.replays, "replay"),
    recording.count > 1 && `the first of ${asNumber(recording.count)} that this mark stands for`,
  ];
  return facts.filter(Boolean).join(", ");
}

// `neighbours` are the marks of its lane, and `select` shows another of them.
function showDetails(mark, process, neighbours, select) {
  const buttons = [-1, 1].map((offset) => {
    const button = element("button", "", offset < 0 ? "Earlier" : "Later");
    const other = neighbours[neighbours.indexOf(mark) + offset];
    button.disabled = !other;
    button.onclick = () => select(other);
    return button;
  });
  const title = mark.isRecording ? `Recording ${mark.first}` : mark.name;
  const facts = element("span", "hint", mark.isRecording ? recordingFacts(mark) : mark.what);
  const columns = [mark.isRecording && differenceElement(mark, process), mark.stack && whereElement(mark)];
  byId("details").replaceChildren(
    element("div", "title", element("h3", "", title), facts, element("span", "buttons", ...buttons)),
    element("div", "columns", ...columns),
  );
  byId("details").hidden = false;
}
