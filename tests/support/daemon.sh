# shellcheck shell=bash
# Sourced by the scripts that drive a real daemon.

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# await COMMAND...: repeats it until it succeeds, for at most PATIENCE seconds.
await() {
    local deadline=$((SECONDS + ${PATIENCE:-60}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        sleep 0.2
    done
}

# expect PATTERN COMMAND...: its output, errors included, must match the extended regular expression.
expect() {
    local pattern=$1 output
    shift
    output=$("$@" 2>&1) || true
    [[ $output =~ $pattern ]] || fail "expected /$pattern/ from: $*"$'\n'"$output"
}

# prints PATTERN COMMAND...: the same as a condition, for await.
prints() {
    (expect "$@") 2>/dev/null
}

# Moves to a new folder. On exit the script's background jobs are stopped and the folder is removed.
enter_scratch_folder() {
    scratch=$(mktemp -d)
    # The shell's own kill, since a minimal root has no other.
    trap 'kill $(jobs -pr) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
    cd "$scratch" || exit
}

has_listened() {
    kill -0 "$daemon" 2>/dev/null || fail "the daemon exited: $(<"$1")"
    grep -qs 'listening on' "$1"
}

# serve LOG COMMAND...: starts a daemon on a free port, and sets `daemon` to its PID and `url` to its address.
serve() {
    local log=$1
    shift
    "$@" --listen 127.0.0.1:0 2>"$log" &
    daemon=$!
    await has_listened "$log"
    # shellcheck disable=SC2034
    url=$(grep 'listening on' "$log" | grep -oE 'http://[0-9.:]+')
}
