// Repeats a request, one at a time, and only while the page is visible.
import { redraw } from "./screen.js";

const DEFAULT_PAUSE_MS = 1000;
const pollers = new Set();

// `load(signal, isRoutine)` may return the milliseconds to pause for; Infinity waits for `refresh`. It is
// routine when only the passing of time called for it. What it throws is kept in `error` until it succeeds.
export class Poller {
  error = null;
  #load;
  #timer;
  #controller;

  constructor(load) {
    this.#load = load;
    pollers.add(this);
    this.run();
  }

  async run(isRoutine = false) {
    this.#halt();
    if (document.hidden) return;
    const { signal } = (this.#controller = new AbortController());
    const outcome = await this.#load(signal, isRoutine).then(
      (pause) => ({ pause }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    this.error = outcome.error ?? null;
    if (outcome.pause !== Infinity) this.#timer = setTimeout(() => this.run(true), outcome.pause ?? DEFAULT_PAUSE_MS);
    redraw();
  }

  stop() {
    this.#halt();
    pollers.delete(this);
  }

  #halt() {
    clearTimeout(this.#timer);
    this.#controller?.abort();
  }
}

// Loads everything again at once, as after a change.
export function refresh() {
  for (const poller of pollers) poller.run();
}

document.addEventListener("visibilitychange", refresh);
