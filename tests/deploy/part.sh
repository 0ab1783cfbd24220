# shellcheck shell=bash
# The quick checks of `ninja install` and `ninja deb`. docker/check and packaging/check are the thorough ones.

run_deploy() {
    install_missing dpkg-dev groff-base
    build build/taskpoold build/taskpool || return 0
    check deploy-installed tests/deploy/installed
}
