// Tasks that the daemon submits by the clock.
import { get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { link } from "./route.js";
import { ago, empty, heading, loading, poolLink, table, tag, tasksLink } from "./widgets.js";

const EXAMPLE = `schedules:
  nightly: {cron: "30 2 * * *", task: {handler: noop}}`;

function timing({ cron, timezone, every, overlap }) {
  return [cron ? [h("span.code", cron), h("span.faint", ` ${timezone ?? "UTC"}`)] : `every ${every}`, overlap && [" ", tag("may overlap")]];
}

const COLUMNS = [
  ["Schedule", ({ name }) => h("b", name), "lead"],
  ["When", timing],
  ["Handler", ({ handler }) => tasksLink(handler, { handler })],
  ["Pool", ({ pool }) => poolLink(pool)],
  ["Next run", (schedule) => ago(schedule.next_run)],
  ["Last run", ({ last_run: time, last_task: id }) => (id ? h("a", { href: link(`tasks/${id}`) }, ago(time)) : ago(time))],
  ["Last success", (schedule) => ago(schedule.last_success)],
  ["Runs", ({ runs }) => count(runs), "number"],
  ["Skipped", ({ skips }) => h("span", { class: skips > 0 && "warn", title: "Runs skipped because the last was unfinished" }, count(skips)), "number"],
];

export function schedulesView() {
  let schedules;

  async function load(signal) {
    ({ schedules } = await get("v1/schedules", signal));
  }

  const none = () => empty("clock", "No schedules", h("p", "Add one to the configuration file, and send the daemon SIGHUP."), h("pre", EXAMPLE));
  const render = () => [heading("Schedules"), schedules ? h("div.card", schedules.length > 0 ? table(COLUMNS, schedules) : none()) : loading()];
  return { title: "Schedules", load, render };
}
