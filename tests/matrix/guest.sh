#!/bin/sh
# Inside a machine: run the tests as an ordinary user on each filesystem, and say how they ended.
export PATH=/opt/venv/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 HOME=/home/ordinary USER=ordinary
# So that a level which does not work fails its tests, and does not skip them.
export CI=true HYPOTHESIS_STORAGE_DIRECTORY=/tmp/hypothesis
mkdir -p /dev/pts /dev/shm /ext4 /btrfs "$HOME"
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devpts -o ptmxmode=666 devpts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
busybox ip link set lo up
for module in overlay xxhash_generic blake2b_generic btrfs; do busybox modprobe "$module"; done
mkfs.btrfs -q /dev/vdb >/dev/null && mount /dev/vdb /btrfs
chown 1000:1000 /ext4 /btrfs "$HOME"
chmod 1777 /tmp

ordinary() { setpriv --reuid 1000 --regid 1000 --clear-groups "$@"; }

# The kernel's command line sets LEAVE_OUT to a level that it is too old for.
levels="not none and not seatbelt ${LEAVE_OUT:+and not $LEAVE_OUT}"
cd /opt/cowtask || exit
echo "$(uname -srm), $(bwrap --version)"
ordinary task doctor
for disk in ext4 btrfs; do
    set -- tests/runner/test_main_job.py::test_run_status_commit_undo_and_rollback \
        tests/sandbox/confine/test_containment.py \
        tests/sandbox/inside/test_renames.py::test_renames_give_what_they_give_on_a_plain_folder
    [ $disk = ext4 ] || set -- "$@" tests/matrix/reflinks.py
    [ "$(findmnt -no FSTYPE -T /$disk)" = $disk ] &&
        ordinary python -m pytest -v --color=no --tb=short -rN --timeout 1800 -p no:cacheprovider \
            --basetemp "/$disk/tests" -k "$levels" "$@" </dev/null &&
        echo "matrix: passed on $disk"
done
busybox poweroff -f
