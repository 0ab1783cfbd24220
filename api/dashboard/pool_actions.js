// What an admin can do to a pool.
import { path, send } from "./api.js";
import { checkBox, field, openDialog, textBox } from "./dialog.js";
import { h } from "./dom.js";
import { editPool } from "./pool_form.js";
import { isClosed } from "./pool_health.js";
import { go, withoutBlanks } from "./route.js";
import { mayAdminister } from "./session.js";
import { attempt } from "./toast.js";
import { button } from "./widgets.js";

async function act(pool, method, suffix, body, outcome) {
  await send(method, path`v1/pools/${pool.name}` + suffix, body);
  return `${outcome} ${pool.name}`;
}

const togglePause = (pool) => attempt(() => act(pool, "PATCH", "", { paused: !pool.paused }, pool.paused ? "Resumed" : "Paused"));
const start = (pool) => attempt(() => act(pool, "POST", "/start", undefined, "Started"));

function shutDown(pool) {
  openDialog({
    title: `Shut down ${pool.name}?`,
    body: [
      h("p", "It will refuse new tasks, run those in its queue, and stay terminated until it is started again."),
      h(
        "div.fields",
        field("Quiet period", textBox("quiet_period", { placeholder: "none" }), "Keep accepting until idle this long"),
        field("Timeout", textBox("timeout", { placeholder: "none" }), "Then cancel what is left, such as 5m"),
      ),
      checkBox("Stop now", { name: "now" }, "Cancel the running and queued tasks"),
    ],
    verb: "Shut down",
    isDangerous: true,
    submit: (values) => act(pool, "POST", "/shutdown", withoutBlanks({ ...values, now: Boolean(values.now) }), "Shutting down"),
  });
}

function recycle(pool) {
  openDialog({
    title: `Recycle the workers of ${pool.name}?`,
    body: h("p", "Each worker process is replaced once its task is done, so that new code goes live."),
    verb: "Recycle",
    submit: () => act(pool, "POST", "/recycle", undefined, "Recycling the workers of"),
  });
}

function remove(pool) {
  openDialog({
    title: `Delete ${pool.name}?`,
    body: h("p", "Its settings are lost. It must have no unfinished tasks."),
    verb: "Delete",
    isDangerous: true,
    submit: () => act(pool, "DELETE", "", undefined, "Deleted").then((said) => (go("pools"), said)),
  });
}

export function revertToFile(pool) {
  const nulls = Object.fromEntries(pool.overridden.map((name) => [name, null]));
  openDialog({
    title: `Revert ${pool.name} to the file?`,
    body: h("p", `The configuration file will decide ${pool.overridden.join(", ")} again.`),
    verb: "Revert",
    submit: () => act(pool, "PATCH", "", nulls, "Reverted"),
  });
}

export function quickActions(pool) {
  return (
    mayAdminister() && [
      pool.state === "terminated"
        ? button("Start", "play", () => start(pool))
        : button(pool.paused ? "Resume" : "Pause", pool.paused ? "play" : "pause", () => togglePause(pool)),
      button("Edit", "sliders", () => editPool(pool)),
    ]
  );
}

export function allActions(pool) {
  return (
    mayAdminister() && [
      quickActions(pool),
      !isClosed(pool) && button("Recycle", "retry", () => recycle(pool)),
      pool.state !== "terminated" && button("Shut down", "power", () => shutDown(pool), { class: "risky" }),
      !pool.in_file && button("Delete", "trash", () => remove(pool), { class: "risky" }),
    ]
  );
}
