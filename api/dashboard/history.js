// What the charts show. The daemon keeps no time series, so this is what the page has seen since it opened.

const KEPT_MS = 10 * 60 * 1000;
// A rate over less time would be mostly noise; over more, the page was hidden or the daemon away.
const SHORTEST_MS = 500;
export const LONGEST_MS = 10000;

const COUNTERS = ["submitted", "completed", "failed", "rejected", "discarded", "caller_ran"];
const GAUGES = ["queued", "active", "dead_letters"];
const TOTAL = Symbol("all pools");

let series = new Map();
let last = { time: -Infinity, metrics: new Map() };

// Null if the counters went back, as they do when the daemon restarts.
function measure(metrics, before, time) {
  if (!before || COUNTERS.some((name) => metrics[name] < before[name])) return null;
  const sample = { time, wait_p50: metrics.wait_ms.p50, wait_p95: metrics.wait_ms.p95 };
  for (const name of COUNTERS) sample[name] = ((metrics[name] - before[name]) * 1000) / (time - last.time);
  for (const name of GAUGES) sample[name] = metrics[name];
  return sample;
}

function sum(samples, time) {
  const total = (name) => [name, samples.reduce((sofar, sample) => sofar + sample[name], 0)];
  return samples.length > 0 ? { time, ...Object.fromEntries([...COUNTERS, ...GAUGES].map(total)) } : null;
}

function extended(key, sample, time) {
  const samples = series.get(key) ?? [];
  if (sample) samples.push(sample);
  while (samples[0]?.time < time - KEPT_MS) samples.shift();
  return [key, samples];
}

export function record(pools) {
  const time = performance.now();
  if (time - last.time < SHORTEST_MS) return;
  if (time - last.time <= LONGEST_MS) {
    const samples = pools.map((pool) => measure(pool.metrics, last.metrics.get(pool.name), time));
    series = new Map([
      ...pools.map((pool, index) => extended(pool.name, samples[index], time)),
      extended(TOTAL, sum(samples.filter(Boolean), time), time),
    ]);
  }
  last = { time, metrics: new Map(pools.map((pool) => [pool.name, pool.metrics])) };
}

// Oldest first, with the counters as rates per second. With no name, the sum of all pools.
export const samplesOf = (name = TOTAL) => series.get(name) ?? [];

// The mean of the last few samples, which is steadier to read than one.
export function recent(samples, name) {
  const few = samples.slice(-3).filter((sample) => sample.time >= last.time - LONGEST_MS);
  return few.reduce((sofar, sample) => sofar + sample[name] / few.length, 0);
}

export const lastRecordedAt = () => last.time;
