// Submitting a task by hand.
import { Problem, get, send } from "./api.js";
import { field, menu, openDialog, textBox } from "./dialog.js";
import { h } from "./dom.js";
import { indented } from "./json_view.js";
import { go, withoutBlanks } from "./route.js";
import { attempt } from "./toast.js";

const MOST_INDENTED = 100000;

// The input is spliced in as typed. Parsing it first proves that it is one whole value.
function descriptor({ input, "retry.max_attempts": attempts, ...options }) {
  const text = input.trim() || "null";
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Problem({ field: "input", detail: `the input is not JSON: ${error.message}` });
  }
  const members = JSON.stringify(withoutBlanks({ ...options, retry: attempts && { max_attempts: attempts } }));
  return `${members.slice(0, -1)},"input":${text}}`;
}

function form(handlers, like) {
  const option = (label, name, value, placeholder, help) => field(label, textBox(name, { value, placeholder }), help);
  const input = like.input?.length < MOST_INDENTED ? indented(like.input) : like.input;
  const handler = handlers.find(({ name }) => name === like.handler) ?? handlers[0];
  return [
    field("Handler", menu("handler", handlers.map(({ name }) => name), { value: handler.name, required: true })),
    field("Input", h("textarea.code", { name: "input", rows: 7, spellcheck: "false", placeholder: '{"ms": 3000}', value: input }), "Any JSON value, sent exactly as typed"),
    h(
      "details",
      h("summary", "Options"),
      h(
        "div.fields",
        option("Pool", "pool", like.pool, "the handler's"),
        option("Priority", "priority", like.priority || "", "0", "Higher starts first"),
        option("Key", "key", handler.keyed ? "" : like.key, "none", "Tasks with one key start in order"),
        option("Delay", "delay", "", "none", "Such as 30s or 2h"),
        option("Timeout", "timeout", like.timeout, "the handler's", "For each attempt"),
        option("Attempts", "retry.max_attempts", like.retry?.max_attempts, "the handler's"),
      ),
    ),
  ];
}

// The form starts with the values of `like`, which may be a task.
export function submitTask(like = {}) {
  attempt(async () => {
    const { handlers } = await get("v1/handlers");
    if (document.querySelector("dialog")) return;
    openDialog({
      title: "Submit a task",
      isWide: true,
      body: form(handlers, like),
      verb: "Submit",
      async submit(values) {
        const task = await send("POST", "v1/tasks", descriptor(values));
        go(`tasks/${task.id}`);
        return task.state === "discarded" ? "The pool is full, and discarded the task" : "Submitted";
      },
    });
  });
}
