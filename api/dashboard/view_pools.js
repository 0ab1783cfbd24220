// All pools at a glance.
import { sparkline } from "./chart.js";
import { textBox } from "./dialog.js";
import { h } from "./dom.js";
import { count, duration, plural, rate } from "./format.js";
import { recent, samplesOf } from "./history.js";
import { live } from "./live.js";
import { quickActions } from "./pool_actions.js";
import { poolDiagram } from "./pool_diagram.js";
import { createPool } from "./pool_form.js";
import { health } from "./pool_health.js";
import { clusterNote, poolLabels } from "./pool_summary.js";
import { link } from "./route.js";
import { mayAdminister, maySeeTasks } from "./session.js";
import { NOTHING, button, empty, heading, loading, tasksLink } from "./widgets.js";

const FEW = 6;
const MOST_SHOWN = 30;

// A rate takes two readings, and until then a zero would be a guess.
const recentRate = (samples, name) => (samples.length > 0 ? rate(recent(samples, name)) : NOTHING);

function totals(pools) {
  const samples = samplesOf();
  const total = (name) => count(pools.reduce((sum, pool) => sum + pool.metrics[name], 0));
  const tile = (title, figure, name, tone, state) => {
    const href = state && maySeeTasks() && link("tasks", { state });
    return h(href ? "a.card.tile" : "div.card.tile", { href }, h("h2", title), h("b", figure), sparkline(samples, { name, tone }));
  };
  return h(
    "div.tiles",
    tile("Throughput", recentRate(samples, "completed"), "completed", "good"),
    tile("Running", total("active"), "active", "busy", "running"),
    tile("Queued", total("queued"), "queued", "warn", "queued"),
    tile("Rejected", recentRate(samples, "rejected"), "rejected", "bad"),
    tile("Dead letters", total("dead_letters"), "dead_letters", "bad", "failed"),
  );
}

function trends(pool) {
  const samples = samplesOf(pool.name);
  const trend = (title, figure, name, tone) => h("div.trend", h("h3", title), h("b", figure), sparkline(samples, { name, tone }));
  return h(
    "div.trends",
    trend("Throughput", recentRate(samples, "completed"), "completed", "good"),
    trend("Queue depth", count(pool.metrics.queued), "queued", "warn"),
    trend("Wait, p95", duration(pool.metrics.wait_ms.p95), "wait_p95", "busy"),
    trend("Rejected", recentRate(samples, "rejected"), "rejected", "bad"),
  );
}

function card(pool) {
  const dead = pool.metrics.dead_letters;
  return h(
    "section.card.pool",
    { key: pool.name, "aria-label": pool.name, "data-tone": health(pool).tone },
    h(
      "header",
      h(
        "div.titles",
        h("h2", h("a.row-link", { href: link(`pools/${pool.name}`) }, pool.name)),
        poolLabels(pool),
        dead > 0 && h("span.dead-letters", tasksLink(plural(dead, "dead letter"), { pool: pool.name, state: "failed" })),
      ),
      h("div.actions", quickActions(pool)),
    ),
    h("div.workings", poolDiagram(pool), trends(pool)),
  );
}

// The cards keep their order, so that a button never moves from under the pointer. This says where to look.
function attention(pools) {
  const troubled = pools.map((pool) => ({ name: pool.name, ...health(pool) })).filter(({ reason }) => reason);
  troubled.sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
  const chip = ({ name, tone, label, reason }) => h("a.badge", { class: tone, href: link(`pools/${name}`), title: reason }, `${name}: ${label.toLowerCase()}`);
  return [troubled.slice(0, 3).map(chip), troubled.length > 3 && h("span.faint", `and ${count(troubled.length - 3)} more`)];
}

function firstSteps() {
  const address = new URL("v1/tasks?wait=5s", location.href);
  return h(
    "div.card",
    empty(
      "tray",
      "No task since the daemon started",
      h("p", "Press Submit task, or send one from a shell:"),
      h("pre", `curl '${address}' -d '{"handler": "sleep", "input": {"ms": 3000}}'`),
    ),
  );
}

const isUntouched = ({ metrics }) => ["submitted", "active", "queued", "scheduled", "waiting", "dead_letters"].every((name) => metrics[name] === 0);

function search(value) {
  const oninput = (event) => location.replace(link("pools", { name: event.target.value }));
  return textBox("name", { type: "search", value, placeholder: "Find a pool", "aria-label": "Find a pool", oninput });
}

function render({ name = "" }) {
  const { pools } = live;
  if (!pools) return loading();
  const matching = pools.filter((pool) => pool.name.toLowerCase().includes(name.toLowerCase()));
  return [
    heading("Pools", {
      beside: attention(pools),
      actions: [(pools.length > FEW || name !== "") && search(name), mayAdminister() && button("New pool", "plus", createPool)],
    }),
    clusterNote(),
    totals(pools),
    h("div.stack", matching.slice(0, MOST_SHOWN).map(card)),
    matching.length === 0 && empty("search", "No pool has such a name"),
    matching.length > MOST_SHOWN && h("p.faint", `Showing ${MOST_SHOWN} of ${count(matching.length)} pools. Find the others by name.`),
    maySeeTasks() && pools.every(isUntouched) && firstSteps(),
  ];
}

export const poolsView = () => ({ title: "Pools", render });
