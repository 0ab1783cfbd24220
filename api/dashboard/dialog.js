// Forms and confirmations. The browser's modal dialog keeps the focus inside and closes on Escape.
import { h, patch } from "./dom.js";
import { sentence } from "./format.js";
import { reportDone } from "./toast.js";
import { button, iconButton, notice } from "./widgets.js";

function pointAt(form, name) {
  for (const control of form.elements) control.removeAttribute("aria-invalid");
  const control = name && form.elements.namedItem(name);
  if (!(control instanceof Element)) return;
  control.setAttribute("aria-invalid", "true");
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

// `submit` gets the form's values by name, and resolves to what to say. If it throws, the dialog stays open
// and points at the error's `field`. With no `submit` there is only something to read.
export function openDialog({ title, body, verb, isDangerous, isWide, submit }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const close = () => dialog.close();
  let isBusy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    draw();
    try {
      reportDone(await submit(Object.fromEntries(new FormData(event.target))));
      close();
    } catch (error) {
      isBusy = false;
      draw(error);
      pointAt(event.target, error.field);
    }
  }

  function draw(error) {
    const confirm = h("button.button", { class: isDangerous ? "danger" : "primary", "aria-disabled": isBusy && "true" }, isBusy ? "Waiting…" : verb);
    patch(
      dialog,
      h(
        "form",
        { onsubmit },
        h("h2", title),
        h("div.body", body),
        error && notice("bad", sentence(error.message)),
        submit && h("footer", button("Close", null, close), confirm),
        iconButton("Dismiss", "close", close),
      ),
    );
  }

  dialog.className = isWide ? "wide" : "";
  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  draw();
  dialog.showModal();
}

export const field = (label, control, help) => h("label.field", h("span", label), control, help && h("small", help));

export const textBox = (name, props) => h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });

// A choice is a value, or [value, label].
export const menu = (name, choices, props) =>
  h("select", { name, ...props }, choices.map((choice) => [choice].flat()).map(([value, label = value]) => h("option", { value }, label)));

export const checkBox = (label, props, help) => h("label.choice", h("input", { type: "checkbox", ...props }), h("span", label, help && h("small", help)));
