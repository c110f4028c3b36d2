"""Run the main job, the folder rename and the containment test on other kernels, under QEMU.

Usage, as root on Debian or Ubuntu: python tests/matrix/boot.py [MACHINE...]

Processors are emulated, so no machine needs KVM. None has a network.
"""

import os
import shutil
import subprocess
import sys

from system import TOP, Machine, build

MACHINES = {
    # Bubblewrap 0.8 cannot mount an overlay, so here cowtask does.
    "6.1": Machine("x86_64", "linux-image-amd64", "bubblewrap=0.8.*", too_old_for="landlock"),
    "6.12": Machine("x86_64", "linux-image-6.12-amd64"),
    "arm64": Machine("aarch64", "linux-image-6.12-arm64"),
}
BOARDS = {"x86_64": ("q35", "qemu64", "ttyS0"), "aarch64": ("virt", "cortex-a72", "ttyAMA0")}
DISKS = ("ext4", "btrfs")
PROGRAMS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "qemu-system-aarch64": "qemu-system-arm",
    "mmdebstrap": "mmdebstrap debian-archive-keyring",
    "cpio": "cpio",
    "depmod": "kmod",
    "mkfs.ext4": "e2fsprogs",
}


def install_programs():
    missing = " ".join(packages for name, packages in PROGRAMS.items() if not shutil.which(name))
    if missing:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        install = ["apt-get", "install", "-qq", "--no-install-recommends", *missing.split()]
        subprocess.run(install, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def boot(machine, folder, parts=DISKS):
    """Show the machine's console until it is off. Returns the parts that passed."""
    board, cpu, console = BOARDS[machine.processor]
    command = ["timeout", "--foreground", "2h", f"qemu-system-{machine.processor}", "-accel", "tcg"]
    command += ["-machine", board, "-cpu", cpu, "-m", "2G", "-smp", "2", "-nic", "none"]
    command += ["-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot"]
    command += ["-kernel", "kernel", "-initrd", "initramfs"]
    command += ["-append", f"console={console} quiet panic=-1 LEAVE_OUT={machine.too_old_for}"]
    for image in ("system.img", "spare.img"):
        command += ["-drive", f"file={image},format=raw,if=virtio,cache=unsafe"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    said = set()
    with subprocess.Popen(command, cwd=folder, errors="replace", **pipes) as qemu:
        for line in qemu.stdout:
            print(line, end="", flush=True)
            said.add(line.strip())
    return {part for part in parts if f"matrix: passed on {part}" in said}


def main(names):
    if os.geteuid() != 0 or not set(names) <= set(MACHINES):
        sys.exit(f"{__doc__}\nMachines: {', '.join(MACHINES)}")
    install_programs()
    passed = {}
    for name in names or MACHINES:
        folder = TOP / "build/matrix" / name
        build(MACHINES[name], folder)
        passed[name] = boot(MACHINES[name], folder)
    for name, disks in passed.items():
        for disk in DISKS:
            print(f"{name:6} {disk:6} {'passed' if disk in disks else 'FAILED'}")
    return any(disks != set(DISKS) for disks in passed.values())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
