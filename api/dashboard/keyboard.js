// Shortcuts. Everything that they do can also be reached with Tab and Enter.
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { go } from "./route.js";
import { allowedSections } from "./sections.js";
import { maySeeTasks } from "./session.js";
import { submitTask } from "./task_form.js";
import { facts } from "./widgets.js";

const focusedRow = () => document.activeElement.closest("tr, .pool");

function moveBy(step) {
  const links = [...document.querySelectorAll(".row-link")];
  const index = links.indexOf(focusedRow()?.querySelector(".row-link"));
  links[index < 0 ? 0 : index + step]?.focus();
}

// [keys, what they do, action]
const shortcuts = () =>
  [
    ...allowedSections().map(({ name, title }) => [`g ${name[0]}`, `Go to ${title}`, () => go(name)]),
    maySeeTasks() && ["g d", "Go to the dead letters", () => go("tasks", { state: "failed" })],
    maySeeTasks() && ["s", "Submit a task", () => submitTask()],
    ["j", "Next row; Enter opens it", () => moveBy(1)],
    ["k", "Previous row", () => moveBy(-1)],
    maySeeTasks() && ["x", "Select the row", () => focusedRow()?.querySelector("[type=checkbox]")?.click()],
    ["/", "Search", () => document.querySelector("[type=search]")?.focus()],
    ["?", "Show these shortcuts", showShortcuts],
  ].filter(Boolean);

export function showShortcuts() {
  const rows = shortcuts().map(([keys, effect]) => [effect, keys.split(" ").map((key) => h("kbd", key))]);
  openDialog({ title: "Keyboard shortcuts", body: facts(rows) });
}

let prefix = "";

export function handleKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const action = shortcuts().find(([keys]) => keys === prefix + event.key)?.[2];
  prefix = event.key === "g" ? "g " : "";
  if (!action) return;
  event.preventDefault();
  action();
}
