// Asks for a token. The address stays as it is, so a shared link opens once the token is given.
import { get } from "./api.js";
import { checkBox, field } from "./dialog.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { refresh } from "./poller.js";
import { redraw } from "./screen.js";
import { session, signIn } from "./session.js";
import { notice } from "./widgets.js";

export function signInView() {
  let complaint = session.token && "The daemon no longer accepts your token.";

  async function onsubmit(event) {
    event.preventDefault();
    const values = new FormData(event.target);
    const token = values.get("token").trim();
    try {
      signIn(token, await get("v1/caller", null, token), values.has("remember"));
      refresh();
    } catch (error) {
      complaint = error.code === "unauthorized" ? "The daemon does not know this token." : sentence(error.message);
    }
    redraw();
  }

  const render = () =>
    h(
      "form.card.sign-in",
      { onsubmit },
      h("h1", "Sign in"),
      field(
        "Token",
        h("input", { name: "token", type: "password", autocomplete: "current-password", required: true, autofocus: true }),
        "The value of TASKPOOLD_TOKEN, or a secret under tokens in the configuration file",
      ),
      checkBox("Remember it on this device", { name: "remember" }),
      complaint && notice("bad", complaint),
      h("button.button.primary", "Sign in"),
    );
  return { title: "Sign in", render };
}
