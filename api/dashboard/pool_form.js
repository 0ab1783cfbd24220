// Creating a pool and changing its settings. The daemon does all the checking.
import { Problem, path, send } from "./api.js";
import { checkBox, field, menu, openDialog, textBox } from "./dialog.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { MAIN_SETTINGS, OTHER_SETTINGS, POOL_TYPES, SETTINGS, settingText } from "./pool_settings.js";
import { go } from "./route.js";

function control({ name, help, choices, isSwitch, isLimit, isList }, pool) {
  const value = settingText(pool[name]);
  if (isSwitch) return checkBox(name, { name, checked: pool[name] }, help);
  if (choices) return field(name, menu(name, pool.name ? choices : [["", "default"], ...choices], { value }), help);
  return field(name, textBox(name, { value, placeholder: isLimit || isList ? "none" : "default" }), help);
}

function controls(pool) {
  const grid = (settings) => h("div.fields", settings.map((setting) => control(setting, pool)));
  return [grid(MAIN_SETTINGS), h("details", h("summary", "More settings"), grid(OTHER_SETTINGS))];
}

// Only what the person changed, so that what others changed meanwhile stands. Numbers go as typed.
function changes(values, pool) {
  const changed = {};
  for (const { name, isSwitch, isLimit, isList } of SETTINGS) {
    const text = values[name]?.trim();
    if (isSwitch ? Boolean(text) === Boolean(pool[name]) : text === settingText(pool[name])) continue;
    if (isSwitch) changed[name] = Boolean(text);
    else if (isList) changed[name] = text.split(/[\s,]+/).filter(Boolean);
    else changed[name] = text || (isLimit ? "none" : null);
  }
  return changed;
}

export function editPool(pool) {
  openDialog({
    title: `Settings of ${pool.name}`,
    isWide: true,
    body: [h("p", "Changes apply together, interrupt no task, and outlive a restart."), controls(pool)],
    verb: "Apply",
    async submit(values) {
      const changed = changes(values, pool);
      if (Object.keys(changed).length === 0) return "Nothing to change";
      await send("PATCH", path`v1/pools/${pool.name}`, changed);
      return `Changed ${Object.keys(changed).join(", ")}`;
    },
  });
}

export function createPool() {
  openDialog({
    title: "New pool",
    isWide: true,
    body: [
      h(
        "div.fields",
        field("name", textBox("name", { required: true }), "Letters, digits, _ . and -"),
        field("type", menu("type", POOL_TYPES), "Cannot be changed later"),
      ),
      controls({}),
    ],
    verb: "Create",
    async submit(values) {
      const name = values.name.trim();
      // PUT would replace its settings.
      if (live.pools?.some((pool) => pool.name === name)) {
        throw new Problem({ field: "name", detail: `there is already a pool named ${name}; choose another name` });
      }
      live.pools?.push(await send("PUT", path`v1/pools/${name}`, { type: values.type, ...changes(values, {}) }));
      go(`pools/${name}`);
      return `Created ${name}`;
    },
  });
}
