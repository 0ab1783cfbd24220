# shellcheck shell=bash
# Sourced, from the top of the repository, by the checks that need containers. They run as root, and reach no
# registry: the base image comes from debootstrap.
# shellcheck source=scripts/packages.sh
source scripts/packages.sh
# shellcheck source=tests/support/daemon.sh
source tests/support/daemon.sh

readonly base=localhost/debian-base:bookworm
readonly container=taskpoold-check-$$

podman() {
    command podman --runtime runc "$@"
}

prepare_base() {
    ((EUID == 0)) || fail "run this as root"
    install_missing podman runc debootstrap
    podman image exists $base && return
    local root
    root=$(mktemp -d)
    debootstrap --variant=minbase bookworm "$root" >/dev/null
    chmod 755 "$root"
    tar -C "$root" -c . | podman import --quiet - $base
    rm -rf "$root"
}

build_image() {
    podman build --format docker --layers --network host --pull=never "$@"
}

# podman's default limits are above what some hosts let it grant. tests/ is at /tests.
run_container() {
    podman run --name $container --replace --pull=never --ulimit nofile=8192:8192 --ulimit nproc=4096:4096 \
        --volume "$PWD/tests:/tests:ro" "$@"
}

remove_container() {
    podman rm --force --time 0 --ignore --volumes $container >/dev/null
}

inside() {
    podman exec $container "$@"
}

step() {
    echo "== $*"
}
