// One task: why it failed or waits, its output, input, result and attempts.
import { get, path } from "./api.js";
import { h } from "./dom.js";
import { downloadButton } from "./download.js";
import { between, count } from "./format.js";
import { jsonView } from "./json_view.js";
import { taskButtons } from "./task_actions.js";
import { submitTask } from "./task_form.js";
import { Output, STREAMS } from "./task_output.js";
import { isFinal, progress, runTime, stateBadge } from "./task_summary.js";
import { ago, button, facts, heading, loading, moment, notice, panel, poolLink, table, taskLink, tasksLink } from "./widgets.js";

const MOST_LISTED = 50;
const CHARACTERS_PER_MS = 200;

const errorText = ({ code, message }) => [h("b.code", code), h("div.message", message)];

function details(task, asOf) {
  const { retry = {}, after = [] } = task;
  const waited = task.started_at && task.attempts === 1 && !task.delay && !task.run_at;
  return facts([
    ["Handler", tasksLink(task.handler, { handler: task.handler })],
    ["Pool", poolLink(task.pool)],
    ["Thread", task.thread],
    ["Attempts", count(task.attempts) + (retry.max_attempts ? ` of ${count(retry.max_attempts)}` : "")],
    ["Priority", count(task.priority)],
    ["Key", task.key && tasksLink(task.key, { key: task.key })],
    ["Idempotency key", task.idempotency_key],
    ["Schedule", task.schedule],
    ["Timeout", task.timeout],
    ["Backoff", retry.backoff],
    ["On finish", task.on_finish],
    after.length > 0 && ["After", [after.slice(0, MOST_LISTED).map((id) => h("div", taskLink(id))), after.length > MOST_LISTED && `and ${after.length - MOST_LISTED} more`]],
    ["Created", moment(task.created_at)],
    ["Due", moment(task.due_at)],
    ["Started", moment(task.started_at)],
    ["Finished", moment(task.finished_at)],
    ["Waited", waited && between(task.created_at, task.started_at)],
    ["Ran for", runTime(task, asOf)],
  ]);
}

function attempts(history) {
  const columns = [
    ["Attempt", (entry) => count(entry.attempt)],
    ["Error", (entry) => entry.error && errorText(entry.error), "wraps"],
    ["Thread", (entry) => entry.thread],
    ["Ran for", (entry) => entry.started_at && entry.finished_at && between(entry.started_at, entry.finished_at), "number"],
    ["Ended", (entry) => ago(entry.finished_at), "number"],
  ];
  const note = history.length > MOST_LISTED && h("span.faint", `The last ${MOST_LISTED}`);
  return panel("Failed attempts", note, table(columns, history.slice(-MOST_LISTED).reverse()));
}

const jsonPanel = (title, id, text) => panel(title, downloadButton(`${id}.${title.toLowerCase()}.json`, { text }), jsonView(text));

function inputPanel({ id, input, media_type: mediaType }) {
  if (!mediaType) return jsonPanel("Input", id, input);
  return panel("Input", downloadButton(`${id}.input`, { address: path`v1/tasks/${id}/input` }), h("p.blank", `Bytes of type ${mediaType}.`));
}

const tellingStream = (task) => (task.state === "failed" && /"stderr":"[^"]/.test(task.result) ? "stderr" : "stdout");

export function taskView(id) {
  let task, asOf, output, input, result;

  function stopFollowing() {
    output?.close();
    output = null;
  }

  async function load(signal) {
    const loaded = await get(path`v1/tasks/${id}`, signal);
    signal.throwIfAborted();
    const isNewAttempt = loaded.started_at !== task?.started_at || (isFinal(task.state) && !isFinal(loaded.state));
    if (isNewAttempt) stopFollowing();
    // Laying out a large value is slow, so it is done once.
    if (loaded.input !== task?.input) input = inputPanel(loaded);
    if (loaded.result !== task?.result || loaded.state !== task.state) {
      result = (loaded.result !== "null" || loaded.state === "succeeded") && jsonPanel("Result", id, loaded.result);
    }
    [task, asOf] = [loaded, Date.now()];
    if (task.state === "succeeded") return Infinity;
    return (isFinal(task.state) ? 5000 : 1000) + (task.input.length + task.result.length) / CHARACTERS_PER_MS;
  }

  function render(query) {
    if (!task) return loading();
    const stream = STREAMS.find((name) => name === query.stream) ?? output?.stream ?? tellingStream(task);
    if (stream !== output?.stream) stopFollowing();
    output ??= new Output(id, stream);
    const copy = !task.media_type && button("Submit a copy", "copy", () => submitTask(task));
    const progressed = progress(task);
    return [
      heading(h("span.code", id), { parent: "Tasks", beside: stateBadge(task.state), actions: [taskButtons(task), copy] }),
      task.error && notice(task.state === "failed" ? "bad" : "warn", errorText(task.error)),
      h(
        "div.columns",
        h("div.stack", progressed && panel("Progress", null, h("div.padded", progressed)), output.render(task), input, result, task.history.length > 0 && attempts(task.history)),
        h("div.stack", panel("Details", null, details(task, asOf))),
      ),
    ];
  }
  return { title: id, load, render, close: stopFollowing };
}
