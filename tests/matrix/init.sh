#!/busybox sh
# The first process of a machine. Bubblewrap cannot work in an initramfs, so move to the disk.
set -e
/busybox mount -t devtmpfs dev /dev
# A module for what this processor lacks refuses to load.
for module in /modules/*; do /busybox insmod "$module" 2>/dev/null || true; done
until [ -b /dev/vdb ]; do /busybox sleep 0.1; done
/busybox mount -t ext4 /dev/vda /system
/busybox mount --move /dev /system/dev
exec /busybox switch_root /system /bin/sh /opt/cowtask/tests/matrix/guest.sh
