// Keeps one view open: the one that the address and the caller's role call for.
import { isAway } from "./api.js";
import { h, patch } from "./dom.js";
import { frame } from "./frame.js";
import { handleKey } from "./keyboard.js";
import { live, startLive } from "./live.js";
import { Poller } from "./poller.js";
import { currentRoute, link } from "./route.js";
import { redraw, setDrawing } from "./screen.js";
import { sectionOf } from "./sections.js";
import { maySeePools, session } from "./session.js";
import { applyTheme } from "./theme.js";
import { signInView } from "./view_sign_in.js";
import { empty, failure, loading } from "./widgets.js";

const messageView = (title, text) => ({
  title,
  render: () => h("div.card", empty("search", title, h("p", text), h("a.button", { href: link("") }, "Go to the start"))),
});

function createView(route, section) {
  if (session.needsToken) return signInView();
  if (!session.caller) return { title: "Connecting", render: () => !live.awaySince && !live.refusal && loading() };
  const create = route.id ? section?.one : section?.list;
  if (!create) return messageView("No such page", "The link may be cut short.");
  if (!section.isAllowed()) return messageView("Not for this token", `A ${session.caller.role} token may not see ${section.name}.`);
  return create(route.id || route.query);
}

let shown = {};

function open(place, query, view) {
  shown.poller?.stop();
  shown.view?.close?.();
  shown = { place, query, view, poller: view.load && new Poller(view.load) };
  document.title = `${view.title} · taskpoold`;
}

function content({ view, poller }, query) {
  const error = poller?.error;
  if (!error || isAway(error) || view.showsErrors) return view.render(query, error);
  return failure(error.code === "not_found" ? "Not found" : "This cannot be shown", error);
}

function draw() {
  const route = currentRoute();
  const section = sectionOf(route);
  const place = JSON.stringify([session.needsToken, session.caller, section?.name, route.id]);
  const query = JSON.stringify(route.query);
  const hasMoved = place !== shown.place;
  const mustRestart = hasMoved || (shown.view.restartsWithQuery && query !== shown.query);
  if (!maySeePools()) live.pools = null;
  if (mustRestart) open(place, query, createView(route, section));
  patch(document.getElementById("page"), frame(section, place, content(shown, route.query)));
  if (mustRestart) scrollTo(0, 0);
  if (hasMoved) (document.querySelector("[autofocus]") ?? document.querySelector("main")).focus({ preventScroll: true });
}

applyTheme();
setDrawing(draw);
addEventListener("hashchange", redraw);
addEventListener("keydown", handleKey);
startLive();
redraw();
