// What every view needs to know: whether the daemon is there, who is calling, and the pools.
// Each second this asks only for what the daemon has ready in memory.
import { get, isAway } from "./api.js";
import { record } from "./history.js";
import { Poller, refresh } from "./poller.js";
import { maySeePools, session } from "./session.js";

const PATIENCE_MS = 5000;
const NODES_EVERY_MS = 30000;
const POOLS_PER_SECOND = 200;

export const live = {
  pools: null,
  nodes: [],
  awaySince: null,
  trouble: null, // why /readyz refuses
  refusal: null, // why the API does
};

let nodesDueAt = 0;

async function loadReadiness(signal) {
  live.trouble = await get("readyz", signal).then(
    () => null,
    (error) => (isAway(error) ? Promise.reject(error) : error.message),
  );
}

export async function loadNodes(signal) {
  nodesDueAt = performance.now() + NODES_EVERY_MS;
  live.nodes = (await get("v1/nodes", signal)).nodes;
}

async function loadCaller(signal) {
  session.caller = await get("v1/caller", signal);
}

async function loadPools(signal) {
  live.pools = (await get("v1/pools", signal)).pools.sort((a, b) => a.name.localeCompare(b.name));
  record(live.pools);
}

async function loadAll(signal) {
  await loadReadiness(signal);
  if (session.needsToken) return;
  if (!maySeePools() || live.refusal) await loadCaller(signal);
  if (!maySeePools()) return;
  // The nodes come from the store, whose failure must not hide the pools.
  if (performance.now() >= nodesDueAt) await Promise.all([loadCaller(signal), loadNodes(signal).catch(() => {})]);
  await loadPools(signal);
}

async function poll(signal) {
  const error = await loadAll(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)])).catch((thrown) => thrown);
  if (signal.aborted) return;
  const isBack = live.awaySince && !isAway(error);
  live.awaySince = isAway(error) ? (live.awaySince ?? new Date().toISOString()) : null;
  live.refusal = error && !isAway(error) ? error.message : null;
  if (isBack) refresh();
  return 1000 * Math.max(1, (live.pools?.length ?? 0) / POOLS_PER_SECOND);
}

export const startLive = () => new Poller(poll);
