# shellcheck shell=bash
# Sourced by the benchmark commands, which are written in Python under harness/.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
# shellcheck source=scripts/packages.sh
source "$top/scripts/packages.sh"

# Installs what every benchmark needs and the named packages, then builds the programs.
prepare() {
    install_missing "${BUILD_PACKAGES[@]}" python3 wrk postgresql-15 "$@"
    ninja -C "$top" >&2
    # wrk takes a descriptor for each connection.
    ulimit -n hard
}

# launch MODULE [ARGUMENT...]
launch() {
    PYTHONPATH=$top/bench exec /usr/bin/python3 -m "harness.$1" "${@:2}"
}
