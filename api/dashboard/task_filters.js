// The controls above the list of tasks. Each change goes to the address, and the list follows that.
import { menu, textBox } from "./dialog.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { go, link, withoutBlanks } from "./route.js";
import { STATE_TONES } from "./task_summary.js";
import { tabs } from "./widgets.js";

const FILTERS = ["state", "pool", "handler", "key", "error_code", "finished_after", "finished_before"];
const METRICS = { scheduled: "scheduled", waiting: "waiting", queued: "queued", running: "active", failed: "dead_letters" };

export const filtersIn = (query) => withoutBlanks(Object.fromEntries(FILTERS.map((name) => [name, query[name]])));

// Counts come from the pools' metrics, which know no other filter, nor what other nodes run.
function stateCount(state, filters) {
  const isKnown = Object.keys(filters).every((name) => name === "state" || name === "pool") && !(state === "running" && live.nodes.length > 1);
  if (!isKnown || !METRICS[state] || !live.pools) return null;
  const pools = live.pools.filter(({ name }) => name === (filters.pool ?? name));
  return pools.reduce((sum, pool) => sum + pool.metrics[METRICS[state]], 0);
}

export function stateTabs(filters) {
  const tab = (state) => {
    const number = stateCount(state, filters);
    const label = [state ?? "all", number !== null && h("span.tally", { class: number > 0 && STATE_TONES[state] }, count(number))];
    return [label, link("tasks", { ...filters, state }), state === filters.state];
  };
  return tabs("State", "tabs", [undefined, ...Object.keys(STATE_TONES)].map(tab));
}

// A datetime-local control takes local time with no zone.
function localValue(time) {
  const date = new Date(time);
  return isNaN(date) ? "" : new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}

export function filterBar(filters, handlers) {
  const set = (name, value) => go("tasks", { ...filters, [name]: value });
  const common = (name, label) => ({ value: filters[name] ?? "", "aria-label": label, onchange: (event) => set(name, event.target.value) });
  const typed = (name, label) => textBox(name, { ...common(name, label), placeholder: label });
  const chosen = (name, label, known) => {
    const names = new Set([filters[name], ...known.map((item) => item.name)].filter(Boolean).sort());
    // The value is set again whenever the choices change.
    return menu(name, [["", `Any ${name}`], ...names], { ...common(name, label), key: `${name} ${names.size}` });
  };
  const timed = (name, label) => {
    const onchange = ({ target: { value } }) => set(name, value && new Date(value).toISOString());
    return h("label", label, h("input", { type: "datetime-local", name, value: localValue(filters[name]), onchange }));
  };
  const find = (event) => event.target.value.trim() && go(`tasks/${encodeURIComponent(event.target.value.trim())}`);
  return h(
    "div.filters",
    { role: "search" },
    textBox("id", { type: "search", placeholder: "Open by id", "aria-label": "Open by id", onchange: find }),
    live.pools ? chosen("pool", "Pool", live.pools) : typed("pool", "Pool"),
    chosen("handler", "Handler", handlers),
    typed("key", "Key"),
    typed("error_code", "Error code"),
    h(
      "details",
      { open: Boolean(filters.finished_after || filters.finished_before) },
      h("summary", "Finished between"),
      h("div", timed("finished_after", "From"), timed("finished_before", "To")),
    ),
  );
}
