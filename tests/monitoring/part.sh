# shellcheck shell=bash
# The files in monitoring/, against Debian's Prometheus.

run_monitoring() {
    install_missing prometheus
    check monitoring-alerts promtool test rules tests/monitoring/alerts.yaml
    build build/taskpoold || return 0
    check monitoring-scrape tests/monitoring/scrape
}
