# shellcheck shell=bash
# Installs Debian's packages, for setup.sh and run-example.sh.

POLICY=/usr/sbin/policy-rc.d

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

restore_policy() {
    as_root rm -f "$POLICY"
    [[ ! -e $POLICY.before-rankrun ]] || as_root mv "$POLICY.before-rankrun" "$POLICY"
}

# Debian starts a service as it installs it, unless the policy script says no.
# The subshell's end restores that script, however the installation ends.
apt_install() ( # PACKAGE...
    [[ ! -e $POLICY ]] || as_root mv "$POLICY" "$POLICY.before-rankrun"
    trap restore_policy EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$POLICY" >/dev/null
    as_root chmod 755 "$POLICY"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "$@"
)
