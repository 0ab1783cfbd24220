// Line charts of samples from history.js. They stretch to their box, so nothing is measured.
import { h } from "./dom.js";
import { duration } from "./format.js";
import { LONGEST_MS, lastRecordedAt } from "./history.js";
import { redraw } from "./screen.js";

const WIDTH = 1000;
const HEIGHT = 100;

// Where the pointer is, from 0 to 1. All charts share it, so that they can be read against each other.
let pointer = null;

function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 4, 6, 10].find((step) => step * magnitude >= value);
}

// Splits samples where the page saw nothing.
function stretches(samples) {
  const found = [];
  samples.forEach((sample, index) => {
    if (index === 0 || sample.time - samples[index - 1].time > LONGEST_MS) found.push([]);
    found.at(-1).push(sample);
  });
  return found;
}

function frame(samples, lines, spanMs) {
  const start = lastRecordedAt() - spanMs;
  const shown = samples.filter((sample) => sample.time >= start - 1);
  const top = roundUp(Math.max(1, ...lines.flatMap(({ name }) => shown.map((sample) => sample[name]))));
  return { shown, top, position: (sample) => (sample.time - start) / spanMs };
}

function plot({ shown, top, position }, lines) {
  const x = (sample) => (position(sample) * WIDTH).toFixed(1);
  const paths = lines.map(({ name, tone }, index) => {
    const y = (sample) => (HEIGHT * (1 - sample[name] / top)).toFixed(1);
    const outline = (stretch) => `M${stretch.map((sample) => `${x(sample)} ${y(sample)}`).join(" ")}`;
    const area = (stretch) => `${outline(stretch)}V${HEIGHT}H${x(stretch[0])}Z`;
    const isFlat = shown.every((sample) => sample[name] === 0);
    return [
      index === 0 && h("path.area", { class: tone, d: stretches(shown).map(area).join("") }),
      h("path.line", { class: isFlat ? "flat" : tone, d: stretches(shown).map(outline).join("") }),
    ];
  });
  return h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" }, paths.reverse());
}

// The last minute, or as much of it as has been seen.
export function sparkline(samples, line) {
  const seenMs = lastRecordedAt() - (samples[0]?.time ?? 0);
  return h("div.sparkline", plot(frame(samples, [line], Math.min(Math.max(seenMs, 5000), 60000)), [line]));
}

function point(event) {
  const box = event.currentTarget.getBoundingClientRect();
  pointer = event.type === "pointerleave" ? null : (event.clientX - box.left) / box.width;
  redraw();
}

// `lines` are { name, label, tone }. `format` writes a reading and `formatAxis` a round number.
export function chart(samples, spanMs, { title, note, lines, format, formatAxis }) {
  const framed = frame(samples, lines, spanMs);
  const distance = (sample) => Math.abs(framed.position(sample) - (pointer ?? 1));
  const read = framed.shown.reduce((best, sample) => (distance(sample) < distance(best) ? sample : best), framed.shown[0]);
  const isPointing = read && pointer !== null;
  return h(
    "figure.card.chart",
    { "aria-label": title },
    h(
      "figcaption",
      h("h2", title, note && h("small", note)),
      h("ul.legend", lines.map(({ name, label, tone }) => h("li", { class: tone }, label, " ", h("b", read ? format(read[name]) : "–")))),
    ),
    h("div.scale", [1, 0.5, 0].map((part) => h("span", formatAxis(framed.top * part)))),
    h(
      "div.plot",
      { onpointermove: point, onpointerleave: point },
      plot(framed, lines),
      isPointing && h("div.cursor", { style: { left: `${framed.position(read) * 100}%` } }),
    ),
    h(
      "div.times",
      h("span", `${duration(spanMs)} ago`),
      isPointing && h("b", `${duration(lastRecordedAt() - read.time)} ago`),
      h("span", "now"),
    ),
  );
}
