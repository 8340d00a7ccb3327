// What the scripts share. Whatever comes from a trace goes into the page through `element`, and so stays text.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const asNumber = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${asNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

function asBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const figure = bytes / 1024 ** power;
  return `${+figure.toFixed(figure < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function asDuration(microseconds) {
  const [unit, size] = microseconds < 1e3 ? ["µs", 1] : microseconds < 1e6 ? ["ms", 1e3] : ["s", 1e6];
  return `${+(microseconds / size).toPrecision(3)} ${unit}`;
}

// A time since the start of the job, with enough digits to tell it from one that is `step` later.
function asTime(microseconds, step) {
  const digits = Math.min(Math.max(Math.ceil(6 - Math.log10(step)), 0), 6);
  const seconds = +(microseconds / 1e6).toFixed(digits);
  if (seconds < 120) return `${seconds.toFixed(digits)} s`;
  const minutes = Math.floor(seconds / 60);
  const rest = (seconds % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}
