// Cancelling and retrying: one task, those that are ticked, or all that match the filters.
import { Problem, path, send } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { isFinal, isRetryable } from "./task_summary.js";
import { button, facts } from "./widgets.js";

const ACTIONS = [
  {
    name: "retry",
    verb: "Retry",
    done: "Retried",
    icon: "retry",
    appliesTo: isRetryable,
    effect: "A retried task joins the queue again under its id, with fresh attempts, even if the pool is full.",
    byDefault: "failed",
  },
  {
    name: "cancel",
    verb: "Cancel",
    done: "Cancelled",
    icon: "close",
    appliesTo: (state) => !isFinal(state),
    effect: "A task that has not started will not run, and a running one is stopped with all its processes.",
    byDefault: "any that is unfinished",
    isDangerous: true,
  },
];

function confirmButton(action, label, title, details, act) {
  const confirm = () =>
    openDialog({
      title,
      body: [h("p", action.effect), details],
      verb: label === action.verb ? `${label} task` : label,
      isDangerous: action.isDangerous,
      submit: async () => `${action.done} ${plural(await act(), "task")}`,
    });
  return button(label, action.icon, confirm, { class: action.isDangerous && "risky" });
}

// Confirming again after a failure repeats only the requests that failed.
function actingOnEach(action, tasks, then) {
  const left = new Set(tasks);
  const actOn = (task) => send("POST", path`v1/tasks/${task.id}/${action.name}`).then(() => left.delete(task));
  return async () => {
    const refusal = (await Promise.allSettled([...left].map(actOn))).find((outcome) => outcome.reason)?.reason;
    if (refusal) throw new Problem({ detail: `${left.size} of ${tasks.length} could not be changed: ${refusal.message}` });
    then?.();
    return tasks.length;
  };
}

export function taskButtons(task) {
  const action = ACTIONS.find(({ appliesTo }) => appliesTo(task.state));
  return action && confirmButton(action, action.verb, `${action.verb} ${task.id}?`, null, actingOnEach(action, [task]));
}

export function selectionButtons(tasks, then) {
  return ACTIONS.map((action) => {
    const affected = tasks.filter((task) => action.appliesTo(task.state));
    const label = `${action.verb} ${plural(affected.length, "task")}`;
    return affected.length > 0 && confirmButton(action, label, `${label}?`, null, actingOnEach(action, affected, then));
  });
}

// The daemon refuses a bulk action without a filter.
export function matchingButtons(filters) {
  return ACTIONS.map((action) => {
    if (Object.keys(filters).length === 0 || (filters.state && !action.appliesTo(filters.state))) return null;
    const details = [facts(Object.entries({ state: action.byDefault, ...filters })), h("p", "This reaches every page, not only the tasks shown.")];
    const act = async () => (await send("POST", `v1/tasks/${action.name}`, filters)).count;
    return confirmButton(action, `${action.verb} all matching`, `${action.verb} every task that matches?`, details, act);
  });
}
