// Shows JSON text indented and coloured, with every token exactly as it came.
import { h } from "./dom.js";
import { nesting, tokens } from "./json.js";

const MOST_TOKENS = 10000;
const MOST_CHARACTERS = 100000;

// Yields [token, the white space before it].
function* layOut(text) {
  let depth = 0;
  let previous = "";
  for (const token of tokens(text)) {
    const hasOpened = nesting(previous) > 0;
    const closes = nesting(token) < 0;
    depth += hasOpened - closes;
    const breaksLine = previous === "," || hasOpened !== closes;
    yield [token, breaksLine ? `\n${"  ".repeat(depth)}` : previous === ":" ? " " : ""];
    previous = token;
  }
}

export const indented = (text) => Array.from(layOut(text), ([token, space]) => space + token).join("");

export function jsonView(text) {
  const pieces = [];
  let room = MOST_CHARACTERS;
  let isCut = false;
  for (const [token, space] of layOut(text)) {
    if (token === ":") pieces.at(-1).kind = "name";
    const kind = token[0] === '"' ? "string" : /^[-\w]/.test(token) ? "literal" : null;
    pieces.push({ kind, text: space + token.slice(0, room) });
    room -= space.length + token.length;
    isCut = room < 0 || pieces.length > MOST_TOKENS;
    if (isCut) break;
  }
  return h(
    "div",
    h("pre.json", { tabindex: 0 }, pieces.map(({ kind, text: piece }) => (kind ? h("span", { class: kind }, piece) : piece))),
    isCut && h("p.blank", "This is only the start. Download it to see all of it."),
  );
}
