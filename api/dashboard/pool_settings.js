// Every pool setting, for the forms and for the pool's page.
import { POLICIES } from "./pool_health.js";

export const POOL_TYPES = ["thread_pool", "fixed", "single", "cached", "event_loop", "thread_per_task"];

// A setting is text unless it has `choices`, `isSwitch` or `isList`. With `isLimit`, blank means no limit.
export const MAIN_SETTINGS = [
  { name: "core_size", help: "Threads that are kept" },
  { name: "max_size", help: "The most threads allowed" },
  { name: "queue_capacity", help: "A number, 0 for hand-off, or unbounded" },
  { name: "policy", help: "What a full pool does with one more task", choices: Object.keys(POLICIES) },
  { name: "growth", help: "eager adds threads before it queues", choices: ["queue_first", "eager"] },
  { name: "rate_limit", help: "Starts, such as 100/s, 20/m or 500/h", isLimit: true },
];

export const OTHER_SETTINGS = [
  { name: "keep_alive", help: "Idle time after which a spare thread exits" },
  { name: "burst", help: "Starts that a rate limit allows at once" },
  { name: "caller_limit", help: "The most that caller_runs runs at once" },
  { name: "max_deferred", help: "The most delayed and dependent tasks" },
  { name: "key_concurrency", help: "Tasks of one key that may run at once" },
  { name: "key_capacity", help: "Tasks of one key that may be queued", isLimit: true },
  { name: "on_key_failure", help: "hold parks a key behind its failed task", choices: ["continue", "hold"] },
  { name: "on_terminate", help: "Handlers run after the last task", isList: true },
  { name: "thread_prefix", help: "Threads are named PREFIX-N" },
  { name: "nice", help: "From -20 to 19; reaches child processes" },
  { name: "paused", help: "Queue tasks, but start none", isSwitch: true },
  { name: "prestart", help: "Start the core threads now", isSwitch: true },
  { name: "core_timeout", help: "Core threads time out too", isSwitch: true },
  { name: "daemon", help: "Exit does not wait for its tasks", isSwitch: true },
];

export const SETTINGS = [...MAIN_SETTINGS, ...OTHER_SETTINGS];

// As it would be typed.
export const settingText = (value) => [value ?? ""].flat().join(", ");
