#!/bin/sh
# Installs the given Debian packages. Exits with 3 where there is no apt, or no right to use it.
if [ "$(id -u)" = 0 ]; then as_root=""; elif sudo -n true 2>/dev/null; then as_root="sudo -n"; else as_root=no; fi
if [ "$as_root" = no ] || ! command -v apt-get >/dev/null; then
    echo "cannot install: $*" >&2
    exit 3
fi
echo "Installing with apt: $*" >&2
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
