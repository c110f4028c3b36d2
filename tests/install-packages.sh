#!/bin/sh
# Installs the Debian packages that the tests lack, where it has the right to.
# Elsewhere the tests that need them are skipped, and say so.
tools="$(dirname "$0")/../build/tools"
if ! { [ -x "$tools/bin/jj" ] && [ -x "$tools/bin/geckodriver" ]; } && command -v micromamba >/dev/null; then
    # Debian has no jj or geckodriver, and its git is too old for reftables.
    micromamba create --yes --quiet --prefix "$(realpath -m "$tools")" --channel conda-forge \
        'git>=2.45' jujutsu geckodriver >/dev/null || echo "cannot install: a recent git, jj, geckodriver" >&2
fi
clients="$(dirname "$0")/../build/clients"
if [ "$1" = slow ] && [ ! -x "$clients/bin/gradle" ] && command -v micromamba >/dev/null; then
    # Debian's Maven and Gradle are old, and its sshd would start as a service.
    micromamba create --yes --quiet --prefix "$(realpath -m "$clients")" --channel conda-forge \
        go-nocgo 'maven>=3.9' gradle openssh >/dev/null || echo "cannot install: go, maven, gradle, sshd" >&2
fi
# An ordinary user's PATH lacks the programs that make filesystems.
PATH="$PATH:/usr/sbin:/sbin"
missing=""
while read -r program package; do
    command -v "$program" >/dev/null || missing="$missing $package"
done <<LIST
bwrap bubblewrap
git git
git-lfs git-lfs
git-crypt git-crypt
hg mercurial
svn subversion
setfacl acl
setfattr attr
tmux tmux
vim vim
zsh zsh
fish fish
npm npm
cargo cargo
cc gcc
make make
mkfs.ext4 e2fsprogs
mkfs.btrfs btrfs-progs
mkfs.xfs xfsprogs
mkfs.exfat exfatprogs
mount.exfat-fuse exfat-fuse
chromium chromium
firefox-esr firefox-esr
curl curl
ssh-keygen openssh-client
ip iproute2
openssl openssl
mvn maven
LIST
[ -n "$missing" ] || exit 0
# shellcheck disable=SC2086
sh "$(dirname "$0")/apt-install.sh" $missing
status=$?
[ $status = 3 ] || exit $status
