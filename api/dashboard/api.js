// Requests to the daemon that served the page.
import { parseReply } from "./json.js";
import { requireToken, session } from "./session.js";

// A problem document, or with no `code`, a daemon that did not answer.
export class Problem extends Error {
  constructor({ detail = "The daemon does not answer.", code, field }) {
    super(detail);
    Object.assign(this, { code, field });
  }
}

export const isAway = (error) => error instanceof Problem && !error.code;

// A template tag that keeps each value inside its own segment: path`v1/pools/${name}`.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

const unanswered = () => Promise.reject(new Problem({}));

// Headers carry bytes, one to a character.
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

// Resolves to a successful Response.
export async function open(address, { token = session.token, ...options } = {}) {
  const headers = token ? { Authorization: `Bearer ${asHeader(token)}` } : {};
  const response = await fetch(address, { ...options, headers, cache: "no-store" }).catch(unanswered);
  if (response.ok) return response;
  // Any other kind of error comes from a proxy that cannot reach the daemon.
  if (response.headers.get("Content-Type") !== "application/problem+json") return unanswered();
  if (response.status === 401 && token === session.token) requireToken();
  throw new Problem(await response.json().catch(unanswered));
}

async function exchange(address, options) {
  const response = await open(address, options);
  const text = await response.text().catch(unanswered);
  return text ? parseReply(text) : null;
}

export const get = (address, signal, token) => exchange(address, { signal, token });

// A string is sent as it is.
export const send = (method, address, body) =>
  exchange(address, { method, body: typeof body === "string" ? body : JSON.stringify(body) });
