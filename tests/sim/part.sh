# shellcheck shell=bash
# Runs the simulation on a fixed range of seeds, or on as many as SIM_SECONDS allows.

run_sim() {
    local seeds=(1 24)
    [[ -z ${SIM_SECONDS:-} ]] || seeds=(1 1000000000 "$SIM_SECONDS")
    build build/asan/sim/sim || return 0
    check simulation build/asan/sim/sim "${seeds[@]}"
}
