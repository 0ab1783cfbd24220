#!/usr/bin/env node
// Opens a running daemon's dashboard in headless Chromium. Needs `npm ci`; reads TASKPOOL_TOKEN.
//
//   bench/dashboard.mjs URL watch SECONDS   stays on the pools view, and says what that cost
//   bench/dashboard.mjs URL views [RUNS]    times how long each view takes to show its data
import { setTimeout as pause } from "node:timers/promises";
import { launchChromium } from "../tests/browser/chromium.mjs";

// Chromium goes on working for a while after it starts, which is no cost of the page's.
const SETTLING_MS = 5000;
const token = process.env.TASKPOOL_TOKEN;

const spread = (times) => {
  const sorted = [...times].sort((a, b) => a - b);
  return `median ${sorted[sorted.length >> 1].toFixed(0).padStart(4)} ms, slowest ${sorted.at(-1).toFixed(0).padStart(4)} ms`;
};

async function openDashboard(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  await page.goto(url);
  if (token) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  }
  await page.locator("section.pool").first().waitFor();
  // A refusal is shown quickly, and must not pass for a quick view.
  page.on("response", (response) => {
    if (!response.ok()) throw new Error(`${response.url()} answered ${response.status()}`);
  });
  await pause(SETTLING_MS);
  return page;
}

async function cpuSeconds(browser) {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  return processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
}

async function watch(page, browser, seconds) {
  await page.evaluate(() => {
    performance.clearResourceTimings();
    performance.setResourceTimingBufferSize(1000000);
  });
  const before = await cpuSeconds(browser);
  console.log("watching");
  await pause(seconds * 1000);
  const used = (await cpuSeconds(browser)) - before;
  const times = await page.evaluate(() => performance.getEntriesByType("resource").map((request) => request.duration));
  if (times.length === 0) throw new Error("the page made no request");
  console.log(`Chromium used ${((100 * used) / seconds).toFixed(1)}% of a core`);
  console.log(`${(times.length / seconds).toFixed(1)} requests a second: ${spread(times)}`);
}

// Runs in the page. Resolves to the milliseconds from following a link until the frame with its data is drawn.
async function timeView([place, selector]) {
  const frame = () => new Promise(requestAnimationFrame);
  const show = async (hash, wanted) => {
    location.hash = hash;
    const deadline = performance.now() + 60000;
    do await frame();
    while (!document.querySelector(wanted) && performance.now() < deadline);
    if (!document.querySelector(wanted)) throw new Error(`${hash} did not show ${wanted}`);
  };
  // From a page with no heading, so that nothing of the last view can be taken for this one.
  await show("#/nowhere", "main:not(:has(h1)) .card .empty");
  const started = performance.now();
  await show(`#/${place}`, `main:has(h1) :is(${selector})`);
  await frame();
  return performance.now() - started;
}

async function views(page, url, runs) {
  const reply = await fetch(new URL("v1/tasks?limit=1", url), { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  const [task] = (await reply.json()).tasks;
  if (!task) throw new Error("the daemon has no task to show; submit some first");
  const rows = "tbody tr";
  const rowsOrNone = `${rows}, .card .empty:not([aria-busy])`;
  const places = [
    ["pools", "section.pool"],
    [`pools/${task.pool}`, "[aria-label=Changes]"],
    ["tasks", rows],
    [`tasks?pool=${task.pool}&handler=${task.handler}`, rows],
    ["tasks?state=failed", rowsOrNone],
    ["tasks?state=queued", rowsOrNone],
    ["tasks?handler=matches-nothing", rowsOrNone],
    ["tasks?finished_before=2000-01-01T00:00:00Z", rowsOrNone],
    ["tasks?key=matches-nothing", rowsOrNone],
    ["tasks?error_code=matches_nothing", rowsOrNone],
    [`tasks/${task.id}`, "[aria-label=Details]"],
    ["handlers", rows],
    ["schedules", rowsOrNone],
    ["nodes", rows],
  ];
  for (const place of places) {
    const times = [];
    while (times.length < runs) times.push(await page.evaluate(timeView, place));
    console.log(`${place[0].padEnd(44)} ${spread(times)}`);
  }
}

const [url, mode, amount = mode === "views" ? 5 : 0] = process.argv.slice(2);
if (!["watch", "views"].includes(mode) || !(amount > 0)) {
  console.error("usage: bench/dashboard.mjs URL watch SECONDS | URL views [RUNS]");
  process.exit(2);
}
const browser = await launchChromium();
try {
  const page = await openDashboard(browser, url);
  await (mode === "watch" ? watch(page, browser, Number(amount)) : views(page, url, Number(amount)));
} finally {
  await browser.close();
}
