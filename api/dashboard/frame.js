// What surrounds every view: the navigation, the caller, and word of the daemon's own state.
import { h } from "./dom.js";
import { localTime, sentence } from "./format.js";
import { showShortcuts } from "./keyboard.js";
import { live } from "./live.js";
import { link } from "./route.js";
import { allowedSections } from "./sections.js";
import { maySeeTasks, session, signOut } from "./session.js";
import { submitTask } from "./task_form.js";
import { toggleTheme } from "./theme.js";
import { badge, button, iconButton, notice, tabs, tag } from "./widgets.js";

function status() {
  if (live.awaySince) return badge("bad", "Offline");
  if (live.trouble) return badge("warn", "Not ready");
  return session.caller && badge("good", "Live");
}

function banner() {
  if (live.awaySince) {
    return notice("bad", h("b", "The daemon does not answer."), ` What you see dates from before ${localTime(live.awaySince)}. Trying again every second.`);
  }
  if (live.trouble) return notice("warn", h("b", "The daemon is not ready. "), sentence(live.trouble));
  return live.refusal && !session.needsToken && notice("bad", h("b", "The daemon refuses this page. "), sentence(live.refusal));
}

function topBar(current) {
  const { caller } = session;
  return h(
    "header.top",
    button("Skip to the content", null, () => document.querySelector("main").focus(), { class: "skip" }),
    h("a.brand", { href: link("") }, h("img", { src: "dashboard/icon.svg", alt: "" }), "taskpoold"),
    tabs("Sections", "tabs", allowedSections().map((section) => [section.title, link(section.name), section === current])),
    h(
      "div.actions",
      h("span.status", status()),
      caller?.token && h("span.caller", caller.token, " ", tag(caller.role)),
      h("span.shortcuts", iconButton("Keyboard shortcuts", "keyboard", showShortcuts)),
      iconButton("Switch between light and dark", "theme", toggleTheme),
      caller?.token && iconButton("Sign out", "leave", signOut),
      maySeeTasks() && button(h("span", "Submit task"), "plus", () => submitTask(), { class: "primary", "aria-label": "Submit task" }),
    ),
  );
}

// `key` tells views apart, so that one never inherits what was typed into another.
export const frame = (section, key, content) => [
  topBar(section),
  h("div.banner", banner()),
  h("main.stack", { key, tabindex: -1, class: live.awaySince && "stale" }, content),
];
