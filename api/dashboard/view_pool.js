// One pool: how it is doing, what its threads run, its settings and who changed them.
import { get, path } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { between, compact, count, duration, rate } from "./format.js";
import { samplesOf } from "./history.js";
import { live } from "./live.js";
import { allActions, revertToFile } from "./pool_actions.js";
import { poolDiagram } from "./pool_diagram.js";
import { SETTINGS, settingText } from "./pool_settings.js";
import { clusterNote, poolHints, poolLabels } from "./pool_summary.js";
import { link } from "./route.js";
import { mayAdminister, maySeeTasks } from "./session.js";
import { ago, badge, button, facts, heading, loading, panel, table, tabs, taskLink, tasksLink } from "./widgets.js";

const MOST_THREADS = 50;
const MOST_CHANGES = 50;
const CHANGES_EVERY_MS = 15000;
const SPANS = new Map([["1m", 60000], ["5m", 300000], ["10m", 600000]]);

const line = (name, label, tone) => ({ name, label, tone });
const RATES = { format: rate, formatAxis: compact };
const CHARTS = [
  { title: "Throughput", ...RATES, lines: [line("completed", "Completed", "good"), line("submitted", "Submitted", "busy"), line("failed", "Failed", "bad")] },
  { title: "Queue depth", format: count, formatAxis: compact, lines: [line("queued", "Queued", "warn"), line("active", "Running", "busy")] },
  { title: "Wait time", note: "over a minute", format: duration, formatAxis: duration, lines: [line("wait_p95", "p95", "busy"), line("wait_p50", "p50", "calm")] },
  { title: "Rejections", ...RATES, lines: [line("rejected", "Rejected", "bad"), line("discarded", "Discarded", "warn"), line("caller_ran", "Caller ran", "busy")] },
];

function counters({ name: pool, metrics }) {
  const stored = (metric, state) => tasksLink(count(metrics[metric]), { pool, state });
  const percentiles = ({ p50, p95, p99 }) => [p50, p95, p99].map(duration).join(" · ");
  return [
    panel("Tasks now", null, facts([
      ["Running", stored("active", "running")],
      ["Queued", stored("queued", "queued")],
      ["Scheduled", stored("scheduled", "scheduled")],
      ["Waiting", stored("waiting", "waiting")],
      ["Dead letters", stored("dead_letters", "failed")],
      ["Wait p50 · p95 · p99", percentiles(metrics.wait_ms)],
      ["Run p50 · p95 · p99", percentiles(metrics.run_ms)],
    ])),
    panel("Since the daemon started", null, facts(
      Object.entries({
        Submitted: metrics.submitted,
        Succeeded: metrics.succeeded,
        Failed: metrics.failed,
        Retried: metrics.retried,
        Cancelled: metrics.cancelled,
        Rejected: metrics.rejected,
        Discarded: metrics.discarded,
        "Run by the caller": metrics.caller_ran,
        "Most threads": metrics.largest,
      }).map(([title, number]) => [title, count(number)]),
    )),
  ];
}

function threadsPanel(threads, asOf) {
  const columns = [
    ["Thread", (thread) => thread.name, "code"],
    ["State", (thread) => badge({ running: "busy", starting: "warn", idle: "calm" }[thread.state], thread.state)],
    ["Handler", (thread) => thread.handler],
    maySeeTasks() && ["Task", (thread) => taskLink(thread.task)],
    ["For", (thread) => thread.since && between(thread.since, asOf), "number"],
  ];
  return panel(
    "Threads",
    threads.length > MOST_THREADS && h("span.faint", `The first ${MOST_THREADS} of ${count(threads.length)}`),
    threads.length > 0 ? table(columns, threads.slice(0, MOST_THREADS)) : h("p.blank", "None is alive. Threads start when tasks need them."),
  );
}

const shown = (value) => settingText(value) || "none";

function settingsPanel(pool) {
  const row = ({ name }) => [h("span.code", name), [pool.overridden.includes(name) && badge("warn", "overridden"), " ", shown(pool[name])]];
  const mayRevert = mayAdminister() && pool.overridden.length > 0;
  return panel("Settings", mayRevert && button("Revert to the file", null, () => revertToFile(pool)), h("div.settings", facts(SETTINGS.map(row))));
}

function changesPanel(changes) {
  const difference = ([name, values]) => h("div", h("span.code", name), " ", h("del", shown(values.old)), " → ", h("ins", shown(values.new)));
  const columns = [
    ["Change", (change) => Object.entries(change.changes).map(difference), "changes"],
    ["By", (change) => (change.source === "file" ? "the file" : (change.token ?? "the API"))],
    ["When", (change) => ago(change.time), "number"],
  ];
  return panel("Changes", null, changes.length > 0 ? table(columns, changes.slice(0, MOST_CHANGES)) : h("p.blank", "Its settings have never been changed."));
}

export function poolView(name) {
  const find = () => live.pools?.find((pool) => pool.name === name);
  let threads, asOf, changes, changesEdition;

  async function load(signal, isRoutine) {
    threads = (await get(path`v1/pools/${name}/threads`, signal)).threads;
    asOf = Date.now();
    // The log comes from the store, so it is read only when the settings differ, and otherwise rarely.
    const edition = JSON.stringify([{ ...find(), metrics: null }, Math.floor(asOf / CHANGES_EVERY_MS)]);
    if (edition !== changesEdition || !isRoutine) changes = (await get(path`v1/pools/${name}/changes`, signal)).changes;
    changesEdition = edition;
  }

  function render(query) {
    const span = SPANS.has(query.span) ? query.span : "1m";
    const pool = find();
    if (!pool) return loading();
    const spans = [...SPANS.keys()].map((choice) => [choice, link(`pools/${name}`, { span: choice }), choice === span]);
    return [
      heading(name, { parent: "Pools", beside: poolLabels(pool), actions: allActions(pool) }),
      clusterNote(),
      h("div.stack", poolHints(pool), h("div.card.large", { key: "diagram" }, poolDiagram(pool))),
      h("div.heading", h("span.faint", "Since this page was opened"), tabs("Time shown", "segments", spans)),
      h("div.charts", CHARTS.map((kind) => chart(samplesOf(name), SPANS.get(span), kind))),
      h("div.columns", h("div.stack", threads && threadsPanel(threads, asOf), changes && changesPanel(changes), settingsPanel(pool)), h("div.stack", counters(pool))),
    ];
  }
  return { title: name, load, render };
}
