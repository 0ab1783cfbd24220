# shellcheck shell=bash
# Sourced by the other scripts: what the project needs from Debian 12, and how to get it.

# shellcheck disable=SC2034
readonly BUILD_PACKAGES=(gcc libc6-dev ninja-build libmicrohttpd-dev libcjson-dev libsqlite3-dev libyaml-dev
    libcurl4-gnutls-dev libgnutls28-dev libunistring-dev uthash-dev libglib2.0-dev libpq-dev pkgconf tzdata ca-certificates curl)

# Installs those of the named packages that are missing.
install_missing() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}
