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

export const runTime = (task) => (task.started_at && (task.finished_at || task.state === "running") ? between(task.started_at, task.finished_at) : null);

// Progress is any JSON. {"done": 3, "of": 10} and {"percent": 30} also get a bar.
export function progress(task) {
  if (task.progress === "null") return null;
  const { done, of, total = of, percent } = JSON.parse(task.progress);
  const [part, whole] = typeof percent === "number" ? [percent, 100] : [done, total];
  const hasBar = typeof part === "number" && typeof whole === "number" && whole > 0;
  return h("div.progress", hasBar && meter(part / whole, "busy"), h("span.code", task.progress));
}
