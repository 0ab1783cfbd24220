// A task's state, progress and timing, as both task views show them.
import { h } from "./dom.js";
import { between } from "./format.js";
import { badge, meter } from "./widgets.js";

export const STATE_TONES = {
  scheduled: "calm",
  waiting: "calm",
  queued: "warn",
  running: "busy",
  succeeded: "good",
  failed: "bad",
  cancelled: "calm",
  discarded: "calm",
};

export const isRetryable = (state) => ["failed", "cancelled", "discarded"].includes(state);
export const isFinal = (state) => state === "succeeded" || isRetryable(state);

export const stateBadge = (state) => badge(STATE_TONES[state], state);

// `asOf` is when the task was read, since it may have ended after that.
export function runTime(task, asOf) {
  const end = task.state === "running" ? asOf : task.finished_at;
  return task.started_at && end && between(task.started_at, end);
}

// Progress is any JSON. {"done": 3, "of": 10} and {"percent": 30} also get a bar.
export function progress(task) {
  if (task.progress === "null") return null;
  const { done, of, total = of, percent } = JSON.parse(task.progress);
  const [part, whole] = typeof percent === "number" ? [percent, 100] : [done, total];
  const hasBar = typeof part === "number" && typeof whole === "number" && whole > 0;
  const bar = hasBar && [meter(part / whole, "busy"), h("b", `${Math.floor((100 * part) / whole)}%`)];
  return h("div.progress", bar, h("span.code.faint", task.progress));
}
