"""Run the tests of limits with real cgroups, on a machine that boots systemd under QEMU.

Usage, as root on Debian or Ubuntu: python tests/matrix/cgroups.py
"""

import sys

import boot
import system

MACHINE = boot.MACHINES["6.12"]
WAYS = ("manager", "subtree")
_GUEST = "/opt/cowtask/tests/matrix/cgroups.sh"
# Its packages are only extracted, so it has neither their accounts nor their settings for PAM.
FILES = {
    "etc/passwd": system.FILES["etc/passwd"] + "messagebus:x:100:100::/:/bin/false\n",
    "etc/group": system.FILES["etc/group"] + "messagebus:x:100:\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "etc/systemd/system/user@.service.d/plain.conf": (
        "[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\nTimeoutStartSec=600\n"
    ),
    "etc/systemd/system/tests.service": (
        "[Unit]\nWants=dbus.service user@1000.service\nAfter=dbus.service user@1000.service\n"
        f"[Service]\nExecStart=/bin/sh {_GUEST}\nStandardOutput=tty\nTTYPath=/dev/console\n"
    ),
    "opt/cowtask/tests/matrix/guest.sh": "exec /lib/systemd/systemd --unit=tests.service\n",
}


def main():
    boot.install_programs()
    folder = system.TOP / "build/matrix/cgroups"
    system.build(MACHINE, folder, packages=("systemd", "dbus", "dbus-user-session"), files=FILES)
    passed = boot.boot(MACHINE, folder, WAYS)
    for way in WAYS:
        print(f"{way:8} {'passed' if way in passed else 'FAILED'}")
    return passed != set(WAYS)


if __name__ == "__main__":
    sys.exit(main())
