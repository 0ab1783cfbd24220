# shellcheck shell=bash
# Runs the simulation on a fixed range of seeds, or on as many as SIM_SECONDS allows.

run_sim() {
    local program seeds=(1 24) programs=(build/sim/sim build/sim/sim-small-slices)
    [[ -z ${SIM_SECONDS:-} ]] || seeds=(1 1000000000 "$SIM_SECONDS")
    build "${programs[@]}" || return 0
    for program in "${programs[@]}"; do
        check "${program##*/}" "$program" "${seeds[@]}" &
    done
    wait
}
