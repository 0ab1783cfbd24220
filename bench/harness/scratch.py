"""A scratch folder, and the servers that one measurement starts in it. Everything stays on loopback."""
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

HARNESS = Path(__file__).resolve().parent
BUILD = HARNESS.parent.parent / "build"
CACHE = BUILD / "bench"

Environment = Mapping[str, str]


class Failure(Exception):
    """A measurement could not be made, so it has no figure."""


def output_of(*argv: object, env: Environment = {}, cwd: Path | None = None, user: str | None = None,
              stdin: str = "") -> str:
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, input=stdin,
                          env={**os.environ, **env}, cwd=cwd, user=user)
    if done.returncode != 0:
        raise Failure(f"{argv[0]} exited with {done.returncode}: {(done.stderr or done.stdout)[-300:].strip()}")
    return done.stdout


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60, interval: float = 0.01) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds:g} s for {what}")
        time.sleep(interval)


def is_stale(product: Path, source: Path) -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    return not product.exists() or product.stat().st_mtime < source.stat().st_mtime


def compiled(source: Path, *flags: str) -> Path:
    product = CACHE / source.stem
    if is_stale(product, source):
        output_of("gcc", "-O2", "-D_GNU_SOURCE", *flags, source, "-o", product)
    return product


def slow_disk() -> Environment:
    """Adds 1 ms to each sync of a program that is started with it."""
    return {"LD_PRELOAD": str(compiled(HARNESS / "slow_sync.c", "-shared", "-fPIC"))}


@dataclass
class Server:
    port: int
    process: "subprocess.Popen[bytes]"


class Scratch(contextlib.ExitStack):
    """Leaving the `with` block stops the servers and removes the folder. For the main thread only."""

    def __init__(self) -> None:
        super().__init__()
        # SIGTERM must unwind as Ctrl-C does, or the servers would stay behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="taskpoold-bench-")))
        self.folder.chmod(0o755)

    def start(self, *argv: object, log: str, env: Environment = {}, user: str | None = None,
              stop: int = signal.SIGKILL) -> "subprocess.Popen[bytes]":
        with (self.folder / log).open("w") as errors:
            process = subprocess.Popen([str(word) for word in argv], cwd=self.folder, env={**os.environ, **env},
                                       user=user, stdout=subprocess.DEVNULL, stderr=errors)
        self.callback(process.wait)
        self.callback(process.send_signal, stop)
        return process

    def serve(self, *argv: object, env: Environment = {}, user: str | None = None,
              stop: int = signal.SIGKILL) -> Server:
        """Starts a server on a free port, which replaces {port} in its arguments, and waits until it listens."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        log = f"{port}.log"
        process = self.start(*(str(word).replace("{port}", str(port)) for word in argv),
                             log=log, env=env, user=user, stop=stop)

        def listens() -> bool:
            if process.poll() is not None:
                raise Failure(f"{argv[0]} did not start: {(self.folder / log).read_text()[-300:].strip()}")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listens, f"{argv[0]} to listen")
        return Server(port, process)

    def postgres(self) -> int:
        """Starts PostgreSQL with its default settings, so every commit is synced. Returns the port."""
        tools = postgres_tools()
        data = self.folder / "postgres"
        user = "postgres" if os.geteuid() == 0 else None
        data.mkdir()
        if user:
            shutil.chown(data, user)
        output_of(tools / "initdb", "-D", data, "-A", "trust", "-U", "postgres", "--no-sync",
                  user=user, cwd=self.folder)
        port = self.serve(tools / "postgres", "-D", data, "-p", "{port}", "-h", "127.0.0.1", "-k", data,
                          user=user, stop=signal.SIGQUIT).port
        is_ready = [str(tools / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
        wait_until(lambda: subprocess.call(is_ready) == 0, "PostgreSQL", interval=0.1)
        return port


def postgres_tools() -> Path:
    return Path(output_of("pg_config", "--bindir").strip())


def postgres_url(port: int) -> str:
    return f"postgres://postgres@127.0.0.1:{port}/postgres"
