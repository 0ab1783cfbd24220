// What both pool views say beside a pool's name and above its figures.
import { h } from "./dom.js";
import { plural, sentence } from "./format.js";
import { live } from "./live.js";
import { health } from "./pool_health.js";
import { link } from "./route.js";
import { badge, notice, tag } from "./widgets.js";

export function poolLabels(pool) {
  const { tone, label } = health(pool);
  return [badge(tone, label), pool.type !== "thread_pool" && tag(pool.type), pool.rate_limit && tag(`limit ${pool.rate_limit}`)];
}

export const poolHints = (pool) => pool.hints.map((hint) => notice("busy", sentence(hint)));

export function clusterNote() {
  const self = live.nodes.find((node) => node.self);
  return (
    live.nodes.length > 1 &&
    notice(
      "busy",
      h("a", { href: link("nodes") }, plural(live.nodes.length, "node")),
      ` share these queues and settings. Threads, counters and rates are those of the node that answers${self ? `, ${self.host}` : ""}.`,
    )
  );
}
