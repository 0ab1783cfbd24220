// Real daemons in a scratch folder, for one test.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

export const PATIENCE_MS = 30000;
const DAEMON = resolve(process.env.TEST_DAEMON ?? "build/taskpoold");

// Resolves to the first truthy value of `condition`.
export async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await pause(20)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`gave up waiting for ${condition}`);
}

class Program {
  log = "";

  constructor(command, args, options) {
    this.child = spawn(command, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    this.child.stderr.on("data", (text) => (this.log += text));
    this.closed = once(this.child, "close");
  }

  awaitLog(pattern) {
    return until(() => {
      assert.equal(this.child.exitCode, null, this.log);
      return this.log.match(pattern);
    });
  }

  async stop() {
    this.stopped ??= this.child.kill("SIGINT");
    await this.closed;
    assert.equal(this.child.exitCode, 0, this.log);
  }
}

class Daemon extends Program {
  token = null;

  // `request` is "METHOD /path". A string is sent as it is.
  async expect(status, request, body) {
    const [method, path] = request.split(" ");
    const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    const response = await fetch(this.url + path, { method, headers, body: typeof body === "string" ? body : JSON.stringify(body) });
    const text = await response.text();
    assert.equal(response.status, status, `${request}: ${text}`);
    return text && JSON.parse(text);
  }

  get = (path) => this.expect(200, `GET ${path}`);
  submit = async (task) => (await this.expect(202, "POST /v1/tasks", task)).id;
  run = async (task) => (await this.expect(200, "POST /v1/tasks?wait=30s", task)).id;
  stateOf = async (id) => (await this.get(`/v1/tasks/${id}`)).state;
}

export class Scratch {
  folder = mkdtempSync(join(tmpdir(), "taskpoold-browser-"));
  #programs = [];

  write(name, text = "") {
    writeFileSync(join(this.folder, name), text);
  }

  async serve(config = {}) {
    this.write("config.json", JSON.stringify({ listen: "127.0.0.1:0", store: "memory", shutdown_timeout: "1ms", ...config }));
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("TASKPOOLD_")));
    const daemon = new Daemon(DAEMON, ["--config", "config.json"], { cwd: this.folder, env });
    this.#programs.push(daemon);
    [, daemon.url] = await daemon.awaitLog(/listening on (http:\/\/[\d.:]+)/);
    return daemon;
  }

  // Resolves to its URL. Its port is fixed, so it takes a loopback address made from this process's id.
  async servePostgres() {
    const host = `127.${128 + (process.pid >> 16)}.${(process.pid >> 8) & 255}.${process.pid & 255}`;
    chmodSync(this.folder, 0o755);
    const server = new Program("tests/postgres/server", ["run", "build/tests/postgres.tar", join(this.folder, "database"), host]);
    this.#programs.push(server);
    await server.awaitLog(/ready to accept connections/);
    return `postgres://postgres@${host}:15432/postgres`;
  }

  // Fails if a program did not exit cleanly, as after a sanitizer's report.
  async close() {
    let failure;
    for (const program of this.#programs.reverse()) await program.stop().catch((error) => (failure ??= error));
    rmSync(this.folder, { recursive: true, force: true });
    if (failure) throw failure;
  }
}
