// Numbers and times as people read them.

const EXACT = new Intl.NumberFormat("en");
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

// Takes a string of digits too.
export const count = (number) => EXACT.format(number);
export const compact = (number) => (number < 1000 ? ROUNDED : COMPACT).format(number);
export const rate = (perSecond) => `${count(+perSecond.toFixed(perSecond < 10 ? 1 : 0))}/s`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// A message that starts with the name of a field keeps that as it is spelled.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/\.?$/, ".");

export function bytes(number) {
  const step = Math.min(Math.floor(Math.log2(number || 1) / 10), 3);
  return `${ROUNDED.format(number / 1024 ** step)} ${["B", "KiB", "MiB", "GiB"][step]}`;
}

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

// The largest whole units, such as 1h 5m.
function inUnits(ms, most) {
  let seconds = Math.floor(Math.max(ms, 0) / 1000);
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  const parts = UNITS.slice(first, first + most).map(([unit, size]) => {
    const whole = Math.floor(seconds / size);
    seconds %= size;
    return whole && whole + unit;
  });
  return parts.filter(Boolean).join(" ");
}

export function duration(ms) {
  if (ms >= 60000) return inUnits(ms, 2);
  return ms >= 1000 ? `${+(ms / 1000).toFixed(1)}s` : `${+Math.max(ms, 0).toFixed(ms < 10 ? 2 : 0)}ms`;
}

export const between = (start, end) => duration(new Date(end) - new Date(start));

export function relative(time) {
  const ms = Date.parse(time) - Date.now();
  if (Math.abs(ms) < 1000) return "now";
  return ms < 0 ? `${inUnits(-ms, 1)} ago` : `in ${inUnits(ms, 2)}`;
}

const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const localTime = (time) => LOCAL.format(new Date(time));
