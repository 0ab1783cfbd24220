# shellcheck shell=bash
# The dashboard, in Debian's headless Chromium, against the real daemon.

run_browser() {
    install_missing chromium
    install_node_tools
    build build/asan/taskpoold build/tests/postgres.tar || return 0
    TEST_DAEMON=build/asan/taskpoold check browser timeout 300 node tests/browser/dashboard.mjs
}
