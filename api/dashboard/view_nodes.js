// The daemons that share this store.
import { h } from "./dom.js";
import { between, count } from "./format.js";
import { live, loadNodes } from "./live.js";
import { ago, badge, heading, loading, meter, table } from "./widgets.js";

const COLUMNS = [
  ["Host", (node) => [h("b", node.host), node.self && [" ", badge("busy", "this node")]], "lead"],
  ["Id", (node) => node.id, "code"],
  ["Process", (node) => node.pid],
  ["Version", (node) => node.version],
  ["Busy threads", ({ active, threads }) => h("div.progress", meter(active / threads, "busy"), `${count(active)} of ${count(threads)}`)],
  ["Up for", (node) => between(node.started_at, Date.now()), "number"],
  ["Last seen", (node) => ago(node.seen_at), "number"],
];

const ALONE = "This daemon works alone. To add running capacity, give several daemons the same postgres:// store.";
const TOGETHER = "The nodes share the queues, the tasks and the pools' settings. The threads and counters on a pool's page are those of the node that answers.";

export function nodesView() {
  const load = (signal) => loadNodes(signal).then(() => 2000);
  const render = () => [
    heading("Nodes"),
    live.nodes.length > 0 ? [h("div.card", table(COLUMNS, live.nodes)), h("p.faint", live.nodes.length > 1 ? TOGETHER : ALONE)] : loading(),
  ];
  return { title: "Nodes", load, render };
}
