// Reads JSON without passing its numbers through doubles, which would change 9007199254740993 or 1.10.

// Members whose values come from clients and handlers.
const VERBATIM = new Set(['"input"', '"result"', '"progress"']);
const BARE = /[^\s,:[\]{}]+|[^]/y;

function tokenEnd(text, start) {
  if (text[start] !== '"') {
    BARE.lastIndex = start;
    return start + BARE.exec(text)[0].length;
  }
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

// Yields the exact text of each token of valid JSON.
export function* tokens(text) {
  for (let start = 0; start < text.length; ) {
    const token = text.slice(start, tokenEnd(text, start));
    start += token.length;
    if (token.trim()) yield token;
  }
}

export const nesting = (token) => (token === "{" || token === "[") - (token === "}" || token === "]");

function valueEnd(text, start) {
  let at = start;
  let depth = 0;
  while (at < text.length && (depth > 0 || (text[at] !== "," && text[at] !== "}"))) {
    depth += nesting(text[at]);
    at = text[at] === '"' ? tokenEnd(text, at) : at + 1;
  }
  return at;
}

// Like JSON.parse, but `input`, `result` and `progress` come as their JSON text, and so does any integer
// that is too large for a double.
export function parseReply(text) {
  let rewritten = "";
  let copied = 0;
  const quote = (start, end) => {
    rewritten += text.slice(copied, start) + JSON.stringify(text.slice(start, end).trim());
    return (copied = end);
  };
  for (let start = 0; start < text.length; ) {
    const end = tokenEnd(text, start);
    const token = text.slice(start, end);
    if (text[end] === ":" && VERBATIM.has(token)) start = quote(end + 1, valueEnd(text, end + 1));
    else if (/^-?\d{16,}$/.test(token)) start = quote(start, end);
    else start = end;
  }
  return JSON.parse(rewritten + text.slice(copied));
}
