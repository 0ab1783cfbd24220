// The pieces that several views are made of.
import { h } from "./dom.js";
import { localTime, relative, sentence } from "./format.js";
import { icon } from "./icons.js";
import { link } from "./route.js";
import { maySeePools, maySeeTasks } from "./session.js";

export const NOTHING = h("span.faint.nothing", "–");

// A tone is one of good, warn, bad, busy and calm.
export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const tag = (text) => h("span.tag", text);

export const button = (label, iconName, onclick, props) =>
  h("button.button", { type: "button", onclick, ...props }, iconName && icon(iconName), label);

export const iconButton = (label, iconName, onclick) =>
  button(null, iconName, onclick, { class: "plain", title: label, "aria-label": label });

export const notice = (tone, ...content) =>
  h("div.notice", { class: tone, role: tone === "bad" && "alert" }, icon(tone === "busy" ? "info" : "alert"), h("div", content));

export const empty = (iconName, title, ...advice) => h("div.empty", icon(iconName), h("h2", title), advice);

export const loading = () => h("div.empty", { "aria-busy": "true" }, h("p", "Loading…"));

export const failure = (title, error) => h("div.card", empty("alert", title, h("p", sentence(error.message))));

export function heading(title, { parent, beside, actions } = {}) {
  return h(
    "div.heading",
    h("div.titles", parent && h("a.parent", { href: link(parent.toLowerCase()) }, parent), h("h1", title), beside),
    h("div.actions", actions),
  );
}

export const panel = (title, tools, ...content) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), h("div.actions", tools)), content);

// `pairs` are [name, value]; those that are false, or have no value, are left out.
export const facts = (pairs) =>
  h("dl.facts", pairs.filter((pair) => pair && (pair[1] || pair[1] === 0)).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

// `columns` are [title, cell(row), class]. A row's `id` or `name` is its identity.
export function table(columns, rows, props = {}) {
  const shown = columns.filter(Boolean);
  const cells = (row) => shown.map(([title, cell, kind]) => h("td", { class: kind, "data-title": typeof title === "string" && title }, cell(row) ?? NOTHING));
  return h(
    "div.scroller",
    h(
      "table",
      props,
      h("thead", h("tr", shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)))),
      h("tbody", rows.map((row) => h("tr", { key: row.id ?? row.name }, cells(row)))),
    ),
  );
}

// `choices` are [content, address, whether it is the current one].
export const tabs = (label, kind, choices) =>
  h("nav", { class: kind, "aria-label": label }, choices.map(([content, href, isCurrent]) => h("a", { href, "aria-current": isCurrent && "page" }, content)));

export const meter = (fraction, tone) =>
  h("div.meter", { class: tone }, h("div", { style: { width: fraction > 0 ? `max(3px, ${Math.min(fraction, 1) * 100}%)` : "0" } }));

export const ago = (time) => time && h("time", { datetime: time, title: time }, relative(time));
export const moment = (time) => time && [h("time", { datetime: time, title: time }, localTime(time)), h("span.faint", ` · ${relative(time)}`)];

// These are plain text for a role that could not follow them.
export const poolLink = (name) => (maySeePools() ? h("a", { href: link(`pools/${name}`) }, name) : name);
export const tasksLink = (text, filters) => (maySeeTasks() ? h("a", { href: link("tasks", filters) }, text) : text);
export const taskLink = (id) => id && h("a.code", { href: link(`tasks/${id}`) }, id);
