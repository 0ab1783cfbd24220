// What a person does with the dashboard. To run some: node --test-name-pattern=PATTERN tests/browser/dashboard.mjs
import assert from "node:assert/strict";
import { describe } from "node:test";
import { until } from "./daemon.mjs";
import { button, card, closeBrowserAfterwards, dialog, follow, press, scenario, see } from "./scenario.mjs";

const ENDLESS = { handler: "sleep", input: { ms: 600000 } };
const MARKUP = `<img src=x onerror="alert(1)"><script>alert(2)</script>`;
const TOKENS = ["admin", "monitor", "submit"].map((role) => ({ name: `the-${role}`, role, secret: `secret-of-the-${role}` }));

const shell = (script) => ({ command: ["sh", "-c", script] });
const awaitFile = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
const rows = (page) => page.locator("tbody tr");
const awaitRows = (page, count) => until(async () => (await rows(page).count()) === count);
const sections = (page) => page.getByRole("navigation", { name: "Sections" }).getByRole("link").allTextContents();

async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
}

// Each test mostly waits for the page's next poll.
describe("the dashboard", { concurrency: 3 }, () => {
  closeBrowserAfterwards();

  scenario("a pool is seen to saturate and its policy is changed", async (page, scratch) => {
    const daemon = await scratch.serve({ pools: { default: { core_size: 1, max_size: 2, queue_capacity: 1 } } });
    await page.goto(daemon.url);
    const pool = card(page, "default");
    await see(pool, "Idle");
    await see(pool.locator("[aria-current]"), "Core threads");

    for (let i = 0; i < 3; i++) await daemon.submit(ENDLESS);
    await daemon.expect(429, "POST /v1/tasks", ENDLESS);
    await see(pool, "Saturated");
    await see(pool.locator("[aria-current]"), "Refuses with 429");
    for (const stage of ["core", "queue", "extra"]) await see(pool.locator(`.${stage}-stage`), "1 / 1");

    await follow(pool, "default");
    await see(page.getByRole("figure", { name: "Queue depth" }), "Queued 1");
    await press(page, "Edit");
    await dialog(page).getByLabel("policy").selectOption("discard");
    await dialog(page).getByLabel("core_size").fill("3");
    await press(page, "Apply");
    await see(dialog(page).getByRole("alert"), /max_size|core_size/);
    await dialog(page).getByLabel("core_size").fill("1");
    await press(page, "Apply");
    await see(card(page, "Changes"), "policy abort → discard");
    assert.equal((await daemon.expect(200, "POST /v1/tasks", ENDLESS)).state, "discarded");
  });

  scenario("a pool is created paused and shut down", async (page, scratch) => {
    const daemon = await scratch.serve();
    await page.goto(daemon.url);
    await press(page, "New pool");
    await dialog(page).locator("[name=name]").fill("extra");
    await dialog(page).getByLabel("queue_capacity").fill("7");
    await press(page, "Create");
    await see(card(page, "Settings"), "queue_capacity 7");
    await press(page, "Pause");
    await button(page, "Resume").waitFor();
    const id = await daemon.submit({ handler: "noop", pool: "extra" });
    await press(page, "Shut down");
    await dialog(page).getByLabel("Stop now").check();
    await press(dialog(page), "Shut down");
    await button(page, "Start").waitFor();
    assert.equal(await daemon.stateOf(id), "cancelled");
  });

  scenario("output and progress are followed as they come", async (page, scratch) => {
    const script = `echo first; echo '{"progress": {"done": 1, "of": 4}}' >&3; ${awaitFile("next")}; echo second; echo aside >&2; ${awaitFile("end")}`;
    const daemon = await scratch.serve({ handlers: { talking: shell(script) } });
    const id = await daemon.submit({ handler: "talking" });
    await page.goto(`${daemon.url}/#/tasks/${id}`);
    const log = card(page, "Output").locator("pre");
    await see(card(page, "Output"), "first");
    await see(card(page, "Progress"), "25%");
    assert.equal(await log.textContent(), "first\n");
    scratch.write("next");
    await see(card(page, "Output"), "second");
    assert.equal(await log.textContent(), "first\nsecond\n");
    await follow(page, "stderr");
    await see(card(page, "Output"), "aside");
    assert.equal(await daemon.stateOf(id), "running");
    scratch.write("end");
    await see(page, "succeeded");
  });

  scenario("a dead letter shows why it failed and is retried", async (page, scratch) => {
    const daemon = await scratch.serve({ handlers: { fragile: shell("cat mended") } });
    const id = await daemon.run({ handler: "fragile" });
    await daemon.run({ handler: "noop" });
    await page.goto(daemon.url);
    await follow(page, "1 dead letter");
    await awaitRows(page, 1);
    await follow(page, id);
    await see(page.getByRole("alert"), "exit_status");
    await see(card(page, "Output"), "cat: mended");
    scratch.write("mended", "whole again");
    await press(page, "Retry");
    await button(page, "Retry task").waitFor();
    assert.equal(await daemon.stateOf(id), "failed");
    await press(page, "Retry task");
    await see(card(page, "Result"), "whole again");
    await see(card(page, "Output"), "whole again");
  });

  scenario("tasks are paged filtered and cancelled in bulk", async (page, scratch) => {
    const daemon = await scratch.serve({ pools: { default: { paused: true } } });
    const queued = async () => (await daemon.get("/v1/tasks?state=queued&limit=100")).tasks.map((task) => task.handler);
    await daemon.expect(202, "POST /v1/batches", { tasks: [...Array(3).fill({ handler: "echo" }), ...Array(52).fill({ handler: "noop" })] });
    await page.goto(`${daemon.url}/#/tasks?state=queued`);
    await awaitRows(page, 50);
    await follow(page, "Older");
    await awaitRows(page, 5);

    await page.getByLabel("Handler").selectOption("echo");
    await awaitRows(page, 3);
    await page.reload();
    await awaitRows(page, 3);
    await rows(page).first().getByRole("checkbox").check();
    await press(page, "Cancel 1 task");
    await press(dialog(page), "Cancel 1 task");
    await awaitRows(page, 2);

    await page.getByLabel("Handler").selectOption("noop");
    await awaitRows(page, 50);
    await press(page, "Cancel all matching");
    await press(dialog(page), "Cancel all matching");
    await see(page, "Cancelled 52 tasks");
    assert.deepEqual(await queued(), ["echo", "echo"]);
  });

  scenario("a task submitted by keyboard keeps its numbers", async (page, scratch) => {
    const daemon = await scratch.serve();
    await page.goto(daemon.url);
    await see(page, "No task since the daemon started");
    for (const key of "gt") await page.keyboard.press(key);
    await see(page, "No tasks");
    await page.keyboard.press("s");
    await dialog(page).locator("select").selectOption("echo");
    await dialog(page).getByLabel("Input").fill("[9007199254740993,");
    await press(dialog(page), "Submit");
    await see(dialog(page), "The input is not JSON");
    await page.keyboard.insertText(" 1.10, 1e400]");
    await button(dialog(page), "Submit").press("Enter");
    await see(card(page, "Result"), "[ 9007199254740993, 1.10, 1e400 ]");
  });

  scenario("signing in shows only what the role allows", async (page, scratch) => {
    const daemon = await scratch.serve({ tokens: TOKENS });
    daemon.token = "secret-of-the-admin";
    const id = await daemon.run({ handler: "echo", input: "for the admin alone" });
    await page.goto(`${daemon.url}/#/tasks/${id}`);
    await signIn(page, "a wrong guess");
    await see(page, "does not know this token");
    await signIn(page, "secret-of-the-admin");
    await see(card(page, "Result"), "for the admin alone");

    await press(page, "Sign out");
    await signIn(page, "secret-of-the-submit");
    await see(page, "Not found");
    assert.deepEqual(await sections(page), ["Tasks", "Handlers"]);

    await press(page, "Sign out");
    await signIn(page, "secret-of-the-monitor");
    await see(page, "A monitor token may not see tasks");
    assert.deepEqual(await sections(page), ["Pools", "Handlers", "Schedules", "Nodes"]);
    await follow(page, "Pools");
    await card(page, "default").waitFor();
    assert.equal(await page.getByRole("button", { name: /Edit|Pause|New pool|Submit/ }).count(), 0);
  });

  scenario("hostile markup is shown as text", async (page, scratch) => {
    scratch.write("markup", MARKUP);
    scratch.write("progress", `${JSON.stringify({ progress: MARKUP })}\n`);
    const daemon = await scratch.serve({ handlers: { hostile: shell(`cat progress >&3; cat markup >&2; ${awaitFile("end")}; exit 1`) } });
    const id = await daemon.submit({ handler: "hostile", input: { [MARKUP]: MARKUP }, key: MARKUP });
    const seeAsText = async (...parts) => {
      for (const part of parts) await see(part, "<script>alert(2)</script>");
      assert.equal(await page.locator("main :is(img, script)").count(), 0);
    };
    await page.goto(`${daemon.url}/#/tasks/${id}?stream=stderr`);
    await seeAsText(...["Input", "Output", "Progress", "Details"].map((name) => card(page, name)));
    scratch.write("end");
    await seeAsText(card(page, "Result"));
    await page.goto(`${daemon.url}/#/tasks?key=${encodeURIComponent(MARKUP)}`);
    await press(page, "Retry all matching");
    await seeAsText(dialog(page));
    assert.equal(await dialog(page).locator("img, script").count(), 0);
  });

  scenario("the page says when the daemon is away and recovers", async (page, scratch) => {
    const daemon = await scratch.serve();
    await page.goto(daemon.url);
    await card(page, "default").waitFor();
    await daemon.stop();
    await see(page.getByRole("alert"), "The daemon does not answer");
    await scratch.serve({ listen: new URL(daemon.url).host, pools: { newcomer: {} } });
    await card(page, "newcomer").waitFor();
    assert.equal(await page.getByRole("alert").count(), 0);
  });

  scenario("nodes are listed as they join and leave", async (page, scratch) => {
    const store = await scratch.servePostgres();
    const first = await scratch.serve({ store });
    await page.goto(`${first.url}/#/nodes`);
    await awaitRows(page, 1);
    const second = await scratch.serve({ store });
    await awaitRows(page, 2);
    await see(rows(page).filter({ hasText: "this node" }), new RegExp(`^${first.child.pid}$`));
    await follow(page, "Pools");
    await follow(page, "2 nodes");
    await second.stop();
    await awaitRows(page, 1);
  });

  scenario("long names and texts fit a phone", async (page, scratch) => {
    const name = "a-long-name-".repeat(5);
    const daemon = await scratch.serve({
      pools: { [name]: {} },
      handlers: { [name]: { ...shell("echo $0$0$0; exit 1"), pool: name } },
      schedules: { [name]: { cron: "@yearly", task: { handler: name } } },
    });
    const id = await daemon.run({ handler: name, input: "x".repeat(300), key: name });
    await page.setViewportSize({ width: 360, height: 740 });
    for (const place of ["pools", `pools/${name}`, "tasks?finished_after=2020-01-01T00:00:00Z", `tasks/${id}`, "handlers", "schedules"]) {
      await page.goto(`${daemon.url}/#/${place}`);
      await see(page.locator("h1"), place.replace(/^.*\/|\?.*/, ""));
      await see(page.locator("main"), name);
      const sticksOut = (element) => element.checkVisibility() && element.getBoundingClientRect().right > innerWidth;
      const tooWide = await page.evaluate(`[...document.querySelectorAll("main *")].filter(${sticksOut}).map((element) => element.outerHTML)`);
      assert.deepEqual(tooWide, [], place);
    }
  });

  scenario("the chosen theme outlives a reload", async (page, scratch) => {
    const daemon = await scratch.serve();
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await page.goto(daemon.url);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await press(page, "Switch between light and dark");
    await page.reload();
    assert.equal(await background(), light);
  });
});
