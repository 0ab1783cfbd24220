// A pool drawn as the stages that admission tries, in order, with the one that is taking tasks marked.
import { h } from "./dom.js";
import { count, duration, rate } from "./format.js";
import { POLICIES, coreSize, isClosed, nextStage, overflowRate, queueRoom } from "./pool_health.js";
import { meter } from "./widgets.js";

const MOST_DRAWN = 24;

const outOf = (part, whole) => [h("b", count(part)), h("span.faint", ` / ${whole === Infinity ? "∞" : count(whole)}`)];
const unused = (title, note) => ({ title, figure: h("span.faint", "None"), note, isUnused: true });

function threads(title, limit, size, active) {
  // After a pool shrinks, threads above its limit stay until they finish.
  const places = Math.max(limit, size);
  const state = (index) => (index < active ? "running" : index < size ? "idle" : "absent");
  const squares = () => Array.from({ length: places }, (_, index) => h("i", { class: state(index) }));
  return {
    title,
    figure: outOf(active, limit),
    picture: places <= MOST_DRAWN ? h("div.threads", squares()) : meter(active / places, "busy"),
    note: size > active ? `${count(size - active)} idle` : size < limit ? `${count(limit - size)} not started` : "All busy",
  };
}

function queue(pool) {
  const { queued, oldest_queued_ms: oldest } = pool.metrics;
  const room = queueRoom(pool);
  if (room === 0 && queued === 0) return unused("Queue", "Direct hand-off");
  // A queue with no limit approaches the end of its bar and never gets there.
  const fraction = room === Infinity ? queued / (queued + 1000) : queued / room;
  return {
    title: "Queue",
    figure: outOf(queued, room),
    picture: meter(fraction, fraction >= 1 ? "bad" : "warn"),
    note: queued > 0 ? `Waiting for ${duration(oldest)}` : "Empty",
  };
}

function policy(pool) {
  const { effect, counter } = POLICIES[pool.policy];
  const perSecond = overflowRate(pool);
  const total = `${count(pool.metrics[counter])} ${counter === "caller_ran" ? "ran" : counter}`;
  return {
    title: "When full",
    figure: h("b.policy", pool.policy),
    picture: h("span.tally", { class: perSecond > 0 && "bad" }, perSecond > 0 ? `${rate(perSecond)} now` : total),
    note: isClosed(pool) ? "Closed: refuses with 503" : effect,
  };
}

export function poolDiagram(pool) {
  const { size, active } = pool.metrics;
  const core = coreSize(pool);
  const above = (number) => Math.max(number - core, 0);
  const stages = {
    core: core > 0 ? threads("Core threads", core, Math.min(size, core), Math.min(active, core)) : unused("Core threads", "Started on demand"),
    queue: queue(pool),
    extra: above(Math.max(pool.max_size, size)) > 0 ? threads("Extra threads", above(pool.max_size), above(size), above(active)) : unused("Extra threads", "Does not grow"),
    policy: policy(pool),
  };
  const order = pool.growth === "eager" ? ["core", "extra", "queue", "policy"] : Object.keys(stages);
  const next = nextStage(pool);
  return h(
    "ol.diagram",
    order.map((name) => {
      const { title, figure, picture, note, isUnused } = stages[name];
      return h(
        `li.stage.${name}-stage`,
        { key: name, class: isUnused && "unused", "aria-current": name === next && "step", title: name === next && "The next task goes here" },
        h("h3", title),
        h("div.figure", figure),
        h("div.picture", picture),
        h("small", note),
      );
    }),
  );
}
