# shellcheck shell=bash
# Runs each libFuzzer target for a fixed number of inputs from a fixed seed, or for FUZZ_SECONDS.
# An input that fails is saved in build/fuzz; give its path to the target to see the failure again.

fuzz_one() {
    local name=${1##*/} limit=(-seed=1 -runs=20000)
    local corpus=build/fuzz/corpus/$name
    if [[ ${FUZZ_SECONDS:-} ]]; then limit=(-max_total_time="$FUZZ_SECONDS"); else rm -rf "$corpus"; fi
    mkdir -p "$corpus"
    "$1" "${limit[@]}" -max_len=2048 -timeout=120 -print_final_stats=1 -dict=tests/fuzz/words.dict \
        -artifact_prefix="build/fuzz/$name-" "$corpus" "tests/fuzz/seeds/$name"
}

run_fuzz() {
    local target targets
    install_missing clang libclang-rt-dev
    mapfile -t targets < <(ninja -t targets rule fuzz_target)
    build "${targets[@]}" || return 0
    for target in "${targets[@]}"; do
        check "fuzz-${target##*/}" fuzz_one "$target" &
    done
    wait
}
