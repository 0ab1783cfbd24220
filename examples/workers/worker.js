#!/usr/bin/env node
// Counts the words in input.text. Use it as: worker: [node, worker.js]
const { writeFileSync } = require("node:fs");
const { createInterface } = require("node:readline");

const send = (message) => writeFileSync(3, `${JSON.stringify(message)}\n`);

send({ ready: true });
createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, input } = JSON.parse(line);
  if (typeof input?.text === "string") send({ id, result: { words: input.text.match(/\S+/g)?.length ?? 0 } });
  else send({ id, error: "input.text must be a string", retry: false });
});
