// What can be run.
import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, count } from "./format.js";
import { maySeeTasks } from "./session.js";
import { submitTask } from "./task_form.js";
import { button, heading, loading, poolLink, table, tag, tasksLink } from "./widgets.js";

function pools({ pool, pools: allowed }) {
  if (allowed.length === 0) return [poolLink(pool), h("span.faint", " or any")];
  return allowed.map((name, index) => [index > 0 && ", ", poolLink(name)]);
}

function attempts({ retry }) {
  return [count(retry.max_attempts), retry.max_attempts > 1 && h("span.faint", ` · backoff ${retry.backoff} to ${retry.max_backoff}`)];
}

function traits(handler) {
  const found = [handler.keyed && "keyed", handler.at_most_once && "at most once", handler.truncate && "truncates", handler.on_finish && `then ${handler.on_finish}`].filter(Boolean);
  return found.length > 0 ? found.map((trait) => [tag(trait), " "]) : null;
}

const columns = () => [
  ["Handler", ({ name }) => h("b", tasksLink(name, { handler: name })), "lead"],
  ["Kind", ({ kind }) => tag(kind)],
  ["Pools", pools],
  ["Timeout", (handler) => handler.timeout],
  ["Attempts", attempts],
  ["Output limit", (handler) => bytes(handler.max_output)],
  ["Traits", traits],
  maySeeTasks() && ["", ({ name }) => button("Submit", "play", () => submitTask({ handler: name }), { "aria-label": `Submit to ${name}` }), "number"],
];

export function handlersView() {
  let handlers;

  async function load(signal) {
    const isBuiltIn = (handler) => handler.kind === "builtin";
    handlers = (await get("v1/handlers", signal)).handlers.sort((a, b) => isBuiltIn(a) - isBuiltIn(b) || a.name.localeCompare(b.name));
    return 5000;
  }

  const render = () => [
    heading("Handlers"),
    handlers ? h("div.card", table(columns(), handlers)) : loading(),
    h("p.faint", "Only the configuration file says what can run. Add a command, a worker or a URL under handlers, and send the daemon SIGHUP."),
  ];
  return { title: "Handlers", load, render };
}
