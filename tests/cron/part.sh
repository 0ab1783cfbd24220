# shellcheck shell=bash
# Next run times, against Debian's croniter.

run_cron() {
    install_missing python3-croniter
    build build/tests/cron/next_runs || return 0
    check cron-croniter /usr/bin/python3 tests/cron/compare.py build/tests/cron/next_runs
}
