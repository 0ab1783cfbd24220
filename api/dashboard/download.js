// Saves bytes as a file. A plain link could not carry the token.
import { open } from "./api.js";
import { attempt } from "./toast.js";
import { iconButton } from "./widgets.js";

const KEPT_MS = 60000;

// `source` is { text } or { address }.
async function save(name, { text, address }) {
  // As plain bytes, a task's data can never be opened as a page of ours.
  const blob = new Blob([text ?? (await (await open(address)).blob())], { type: "application/octet-stream" });
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

export const downloadButton = (name, source) => iconButton("Download", "download", () => attempt(() => save(name, source)));
