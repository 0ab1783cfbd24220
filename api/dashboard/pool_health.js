// What a pool's settings and metrics mean for the next task, and for the person watching.
import { duration, plural } from "./format.js";
import { recent, samplesOf } from "./history.js";

const LONG_WAIT_MS = 10000;
const NEARLY_FULL = 0.8;

// For each policy: what it does, and the counter that shows it at work.
export const POLICIES = {
  abort: { effect: "Refuses with 429", counter: "rejected" },
  caller_runs: { effect: "Runs outside the pool", counter: "caller_ran" },
  discard: { effect: "Drops the new task", counter: "discarded" },
  discard_oldest: { effect: "Drops the oldest task", counter: "discarded" },
  block: { effect: "Holds the request", counter: "rejected" },
};

const CLOSED = { shutdown: "Shutting down", stopping: "Stopping", terminated: "Terminated" };

export const isClosed = (pool) => pool.state in CLOSED;

// Each loop of an event_loop has a queue of its own.
export function queueRoom(pool) {
  if (pool.queue_capacity === "unbounded") return Infinity;
  return pool.queue_capacity * (pool.type === "event_loop" ? pool.core_size : 1);
}

// A thread_per_task pool keeps no thread, so all of its threads are drawn alike.
export const coreSize = (pool) => (pool.type === "thread_per_task" ? pool.max_size : pool.core_size);

// Where admission would put a task without a key: "core", "queue", "extra", "policy" or null.
export function nextStage(pool) {
  const { size, active, queued } = pool.metrics;
  if (isClosed(pool)) return null;
  const mayStart = !pool.paused && !(pool.rate_limit && queued > 0);
  const mayGrow = mayStart && size < pool.max_size;
  if (mayStart && active < coreSize(pool)) return "core";
  if ((mayStart && active < size) || (mayGrow && (pool.growth === "eager" || size === 0))) return "extra";
  if (queued < queueRoom(pool)) return "queue";
  return mayGrow ? "extra" : "policy";
}

// Tasks a second that the policy has lately dealt with.
export function overflowRate(pool) {
  const samples = samplesOf(pool.name);
  return recent(samples, "rejected") + recent(samples, "discarded") + recent(samples, "caller_ran");
}

// { tone, label }, and `reason` if the pool needs attention.
export function health(pool) {
  const { active, queued, oldest_queued_ms: oldest } = pool.metrics;
  const backlog = `${plural(queued, "task")} queued, the next for ${duration(oldest)}`;
  if (isClosed(pool)) return { tone: pool.state === "terminated" ? "calm" : "warn", label: CLOSED[pool.state] };
  if (pool.state === "quiescing") return { tone: "warn", label: "Quiescing" };
  if (pool.paused) return { tone: "warn", label: "Paused", reason: queued > 0 && backlog };
  if (nextStage(pool) === "policy" || overflowRate(pool) > 0) {
    return { tone: "bad", label: "Saturated", reason: queued > 0 ? backlog : "no room for more tasks" };
  }
  if (queued > 0 && (oldest >= LONG_WAIT_MS || queued >= NEARLY_FULL * queueRoom(pool))) {
    return { tone: "warn", label: "Backlog", reason: backlog };
  }
  const isWorking = active > 0 || recent(samplesOf(pool.name), "completed") > 0;
  return isWorking ? { tone: "good", label: "Working" } : { tone: "calm", label: "Idle" };
}
