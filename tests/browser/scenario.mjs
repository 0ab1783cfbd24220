// A test with a page and a scratch folder of its own. It also fails on a script's error, a breach of the
// Content-Security-Policy, or a request to anything but the daemon.
import assert from "node:assert/strict";
import { after, it } from "node:test";
import { launchChromium } from "./chromium.mjs";
import { PATIENCE_MS, Scratch } from "./daemon.mjs";

const browser = await launchChromium();
export const closeBrowserAfterwards = () => after(() => browser.close());

function watchForFaults(page) {
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  // Chromium also logs each refused request, which the page is meant to handle.
  page.on("console", (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource") && faults.push(message.text()));
  page.on("request", (request) => {
    const isOwn = request.isNavigationRequest() || new URL(request.url()).origin === new URL(page.url()).origin;
    if (!isOwn) faults.push(`it asked for ${request.url()}`);
  });
  return faults;
}

// `body` gets (page, scratch). A failure leaves a screenshot in build/test-logs.
export function scenario(name, body) {
  const mark = name.replaceAll(" ", "_");
  it(name, async () => {
    // scripts/test counts these marks.
    console.log(`[ RUN      ] ${mark}`);
    const page = await browser.newPage();
    const scratch = new Scratch();
    const faults = watchForFaults(page);
    page.setDefaultTimeout(PATIENCE_MS);
    try {
      await body(page, scratch);
    } catch (error) {
      faults.push(error.stack);
      await page.screenshot({ path: `build/test-logs/browser-${mark}.png` });
    } finally {
      await page.close();
      await scratch.close();
    }
    assert.ok(faults.length === 0, faults.join("\n"));
    console.log(`[       OK ] ${mark}`);
  });
}

// Each of these takes a page, or a part of one.
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const press = (within, name) => button(within, name).click();
export const follow = (within, name) => within.getByRole("link", { name }).first().click();
export const card = (within, name) => within.getByRole("region", { name, exact: true });
export const dialog = (page) => page.getByRole("dialog");
