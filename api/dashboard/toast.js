// Brief word of how an action went.
import { h, patch } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { refresh } from "./poller.js";

const SHOWN_MS = 6000;
let timer;

function toast(tone, text) {
  const area = document.getElementById("toasts");
  patch(area, h("div.toast", { class: tone }, icon(tone === "good" ? "tick" : "alert"), text));
  clearTimeout(timer);
  timer = setTimeout(() => patch(area), SHOWN_MS);
}

export function reportDone(text) {
  if (text) toast("good", text);
  refresh();
}

// Runs an action that needs no confirmation. It may resolve to what to say.
export const attempt = (action) => action().then(reportDone, (error) => toast("bad", sentence(error.message)));
