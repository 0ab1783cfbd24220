// Follows one stream of one attempt of a task.
import { isAway, open, path } from "./api.js";
import { h } from "./dom.js";
import { downloadButton } from "./download.js";
import { bytes, sentence } from "./format.js";
import { Poller } from "./poller.js";
import { link } from "./route.js";
import { redraw } from "./screen.js";
import { isFinal } from "./task_summary.js";
import { panel, tabs } from "./widgets.js";

export const STREAMS = ["stdout", "stderr"];
const KEPT_CHARACTERS = 100000;

// Leaves what a terminal would: no colour codes, and only the last version of a line that is redrawn.
function readable(text) {
  // eslint-disable-next-line no-control-regex
  const lines = text.replace(/\x1b\[[0-?]{0,32}[@-~]/g, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

export class Output {
  #address;
  #poller;
  #text = "";
  #size = 0;
  #isCut = false;
  #hasEnded = false;
  #sticksToEnd = true;
  #drawn = null;
  #refusal = null;

  constructor(id, stream) {
    this.stream = stream;
    this.#address = path`v1/tasks/${id}/output?stream=${stream}`;
    this.#poller = new Poller((signal) => this.#follow(signal));
  }

  close() {
    this.#poller.stop();
  }

  async #follow(signal) {
    if (this.#hasEnded) return Infinity;
    const response = await open(`${this.#address}&follow=true`, { signal }).catch((error) => {
      if (error.code !== "forbidden") throw error;
      this.#refusal = error;
    });
    const reader = response?.body.getReader();
    const decoder = new TextDecoder();
    // Each request starts from the first byte.
    let text = "";
    let size = 0;
    for (let piece; (piece = (await reader?.read())?.value); ) {
      text += decoder.decode(piece, { stream: true });
      size += piece.length;
      this.#isCut ||= text.length > KEPT_CHARACTERS;
      text = text.slice(-KEPT_CHARACTERS);
      [this.#text, this.#size, this.#drawn] = [text, size, null];
      redraw();
    }
    this.#hasEnded = true;
    return Infinity;
  }

  #log() {
    return (this.#drawn ??= h(
      "pre.log",
      {
        tabindex: 0,
        onscroll: ({ target }) => (this.#sticksToEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 30),
        onpatched: (element) => this.#sticksToEnd && element.scrollTo(0, element.scrollHeight),
      },
      readable(this.#text),
    ));
  }

  #whyBlank(task) {
    const error = this.#refusal ?? this.#poller.error;
    if (error && !isAway(error)) return sentence(error.message);
    if (!isFinal(task.state)) return `Nothing on ${this.stream} yet.`;
    return this.#hasEnded ? `It wrote nothing to ${this.stream}.` : "Loading…";
  }

  render(task) {
    const streams = STREAMS.map((stream) => [stream, link(`tasks/${task.id}`, { stream }), stream === this.stream]);
    const hasAny = this.#size > 0;
    return panel(
      "Output",
      [
        hasAny && h("span.faint", this.#isCut ? `The end of ${bytes(this.#size)}` : bytes(this.#size)),
        tabs("Stream", "segments", streams),
        hasAny && downloadButton(`${task.id}.${this.stream}`, { address: this.#address }),
      ],
      hasAny ? this.#log() : h("p.blank", this.#whyBlank(task)),
    );
  }
}
