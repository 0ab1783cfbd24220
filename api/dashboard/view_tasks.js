// The stored tasks, a page at a time.
import { get, isAway } from "./api.js";
import { h } from "./dom.js";
import { count, sentence } from "./format.js";
import { refresh } from "./poller.js";
import { link, withoutBlanks } from "./route.js";
import { redraw } from "./screen.js";
import { matchingButtons, selectionButtons } from "./task_actions.js";
import { filterBar, filtersIn, stateTabs } from "./task_filters.js";
import { submitTask } from "./task_form.js";
import { progress, runTime, stateBadge } from "./task_summary.js";
import { ago, button, empty, heading, iconButton, poolLink, table } from "./widgets.js";

const PAGE_SIZE = 50;
const MOST_CHARACTERS = 300;
// A search may read every stored task, so the pause after it is this many times what it took.
const REST_FACTOR = 30;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [2000, 15000];

let handlers = [];
// The API pages one way only. This remembers the cursor that led to each.
const newerCursors = new Map();

function remark(task) {
  if (task.state === "running") return progress(task) ?? (task.thread && `on ${task.thread}`);
  const due = task.due_at && ["due ", ago(task.due_at), task.error && " · "];
  if (!task.error) return due ?? (task.key && `key ${task.key}`);
  return [due, h("span.code", { class: task.state === "failed" && "bad" }, task.error.code), " ", task.error.message.slice(0, MOST_CHARACTERS)];
}

function nothingFound(filters) {
  const names = Object.keys(filters);
  if (names.length === 0) {
    return empty("tray", "No tasks", h("p", "Tasks show here from when they are accepted until they expire."), button("Submit a task", "plus", () => submitTask()));
  }
  if (names.length === 1 && filters.state === "failed") return empty("tick", "No dead letters", h("p", "A task that uses up its attempts is kept here, to be retried."));
  return empty("search", "No task matches", h("a.button", { href: link("tasks") }, "Clear the filters"));
}

export function tasksView(query) {
  const filters = filtersIn(query);
  const cursor = query.cursor ?? "";
  const selected = new Set();
  let page = null;
  let isPointedAt = false;

  // The daemon ends a page early when a search is slow, so one of ours may take several requests.
  async function search(signal) {
    const found = { tasks: [], next: cursor, requests: 0, asOf: Date.now() };
    do {
      const parameters = withoutBlanks({ ...filters, limit: PAGE_SIZE - found.tasks.length, cursor: found.next });
      const reply = await get(`v1/tasks?${new URLSearchParams(parameters)}`, signal);
      found.tasks.push(...reply.tasks);
      found.next = reply.next_cursor;
      found.requests++;
      found.isPartial = Boolean(found.next) && found.tasks.length < PAGE_SIZE;
      if (!page || page.isPartial || !found.isPartial) page = found;
      redraw();
    } while (found.isPartial);
    if (found.next) newerCursors.set(found.next, cursor);
  }

  // Rows stay where they are while someone is choosing among them.
  const isHeld = () => page?.tasks.some(({ id }) => selected.has(id)) || (isPointedAt && page.tasks.length > 0);

  async function load(signal, isRoutine) {
    if (isRoutine && isHeld()) return SHORTEST_PAUSE_MS;
    if (!page) handlers = (await get("v1/handlers", signal)).handlers;
    const started = performance.now();
    await search(signal);
    if (page.requests > 1) return Infinity;
    return Math.min(Math.max(REST_FACTOR * (performance.now() - started), SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
  }

  function select(tasks, isOn) {
    for (const { id } of tasks) selected[isOn ? "add" : "delete"](id);
    redraw();
  }

  function tickBox(label, tasks) {
    const ticked = tasks.filter(({ id }) => selected.has(id)).length;
    const checked = ticked === tasks.length;
    return h("input", { type: "checkbox", "aria-label": label, checked, indeterminate: ticked > 0 && !checked, onchange: (event) => select(tasks, event.target.checked) });
  }

  function list() {
    const columns = [
      [tickBox("Select all on this page", page.tasks), (task) => tickBox(`Select ${task.id}`, [task]), "tick"],
      ["Task", (task) => h("a.code.row-link", { href: link(`tasks/${task.id}`) }, task.id), "id"],
      ["State", (task) => stateBadge(task.state), "state"],
      ["Handler", (task) => task.handler, "handler"],
      ["Pool", (task) => poolLink(task.pool), "pool"],
      ["Detail", (task) => remark(task) ?? "", "remark"],
      ["Attempts", (task) => count(task.attempts), "number attempts"],
      ["Ran for", (task) => runTime(task, page.asOf), "number ran"],
      ["Created", (task) => ago(task.created_at), "number created"],
    ];
    const point = (event) => (isPointedAt = event.type === "pointermove" && event.pointerType === "mouse");
    return table(columns, page.tasks, { class: "tasks", onpointermove: point, onpointerleave: point });
  }

  function footer() {
    const turn = (label, to) => (to === null || to === undefined ? button(label, null, null, { disabled: true }) : h("a.button", { href: link("tasks", { ...filters, cursor: to }) }, label));
    const status = page.isPartial ? "Searching older tasks…" : page.requests > 1 ? "A long search is not repeated by itself" : isHeld() ? "Held while you choose" : "Updates by itself";
    return h(
      "footer",
      h("span.faint", status),
      h("div.actions", turn("Newest", cursor ? "" : null), turn("Newer", newerCursors.get(cursor)), turn("Older", page.isPartial ? null : page.next)),
    );
  }

  function results(error) {
    if (error && !isAway(error)) return empty("alert", "The tasks cannot be listed", h("p", sentence(error.message)), h("a.button", { href: link("tasks") }, "Clear the filters"));
    if (page?.tasks.length > 0) return [list(), footer()];
    if (!page || page.isPartial) return h("div.empty", { "aria-busy": "true" }, h("p", "Searching…"));
    return cursor ? [empty("tray", "No older tasks"), footer()] : nothingFound(filters);
  }

  function render(_, error) {
    const ticked = page?.tasks.filter(({ id }) => selected.has(id)) ?? [];
    const clear = () => select(ticked, false);
    const actions =
      ticked.length > 0
        ? [h("span.faint", `${ticked.length} selected`), selectionButtons(ticked, clear), button("Clear", null, clear)]
        : page?.tasks.length > 0 && matchingButtons(filters);
    return [
      heading("Tasks", { actions: [actions, iconButton("Refresh", "retry", refresh)] }),
      h("div.card", stateTabs(filters), filterBar(filters, handlers), results(error)),
    ];
  }
  return { title: "Tasks", load, render, showsErrors: true, restartsWithQuery: true };
}
