#!/bin/sh
# Inside a machine with systemd: test limits as an ordinary user, with each way to get a cgroup.
export PATH=/opt/venv/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 HOME=/home/ordinary USER=ordinary
export CI=true TEST_CGROUPS=1 HYPOTHESIS_STORAGE_DIRECTORY=/tmp/hypothesis
mkdir -p "$HOME" && chown 1000:1000 "$HOME"
chmod 1777 /tmp
busybox modprobe overlay
cd /opt/cowtask || exit

try() {
    setpriv --reuid 1000 --regid 1000 --clear-groups python -m pytest -v --color=no --tb=short \
        -rN --timeout 600 -p no:cacheprovider tests/runner/runs/test_cgroups.py </dev/null &&
        echo "matrix: passed on $1"
}

echo "$(uname -srm), $(systemctl --version | head -1)"
XDG_RUNTIME_DIR=/run/user/1000 try manager

subtree=/sys/fs/cgroup/delegated
echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p $subtree/shell && chown -R 1000:1000 $subtree
echo $$ >$subtree/shell/cgroup.procs
try subtree
busybox poweroff -f
