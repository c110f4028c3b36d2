"""Build the disk and the initramfs of a machine from Debian's packages. Nothing of it runs here."""

import lzma
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
TOP = HERE.parents[1]
PACKAGES = """
base-files bash btrfs-progs busybox-static coreutils dash diffutils e2fsprogs findutils git grep
libc-bin mount python3 sed util-linux
""".split()  # noqa: SIM905
# What it takes to reach the disk. The rest is loaded from there.
BOOT_MODULES = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4"]
TASK = "#!/opt/venv/bin/python\nfrom cowtask.runner.cli import main\nraise SystemExit(main())\n"
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nordinary:x:1000:1000::/home/ordinary:/bin/sh\n",
    "etc/group": "root:x:0:\nordinary:x:1000:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "opt/venv/pyvenv.cfg": "home = /usr/bin\n",
    "opt/venv/bin/task": TASK,
}


class Machine(NamedTuple):
    processor: str
    kernel: str
    bubblewrap: str = "bubblewrap"
    too_old_for: str = ""

    @property
    def architecture(self):
        return {"x86_64": "amd64", "aarch64": "arm64"}[self.processor]


def run(*command, **more):
    return subprocess.run(command, check=True, **more)


def unpack_debian(machine, root, more):
    """Packages are only extracted, so another processor's need no emulator."""
    packages = ",".join([*PACKAGES, *more, machine.kernel, machine.bubblewrap])
    merge_usr = 'cd "$1"; for x in bin sbin lib lib64; do mkdir -p usr/$x; ln -s usr/$x $x; done'
    unfinished = root.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    options = [f"--arch={machine.architecture}", f"--include={packages}", "--variant=extract"]
    run("mmdebstrap", "--quiet", *options, f"--setup-hook={merge_usr}", "bookworm", unfinished)
    unfinished.rename(root)


def install_cowtask(machine, root):
    for name in ("opt/venv", "opt/cowtask"):
        shutil.rmtree(root / name, ignore_errors=True)
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "opt/venv/bin/task").chmod(0o755)
    (root / "opt/venv/bin/python").symlink_to("/usr/bin/python3")
    source, unwanted = root / "opt/cowtask", shutil.ignore_patterns("__pycache__")
    for name in ("lazy", "runner", "sandbox", "semantic", "tests", "docs"):
        shutil.copytree(TOP / name, source / name, ignore=unwanted)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(TOP / name, source)
    library = root / "opt/venv/lib/python3.11/site-packages"
    platform = ["--python-platform", f"{machine.processor}-manylinux_2_36", "--python-version=3.11"]
    install = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--link-mode=copy"]
    wanted = [source, "pytest", "pytest-timeout", "hypothesis"]
    run(*install, *platform, "--target", library, "--reinstall-package=cowtask", *wanted)
    # An emulated processor takes minutes to compile these. A failure only costs that time.
    compile_all = [sys.executable, "-m", "compileall", "-qq", "-j0", "-s", root, "-p", "/"]
    subprocess.run([*compile_all, library, root / "usr/lib/python3.11"], check=False)


def make_initramfs(root, folder, archive):
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("dev", "system", "modules"):
        (folder / name).mkdir(parents=True)
    shutil.copy(root / "usr/bin/busybox", folder)
    shutil.copy(HERE / "init.sh", folder / "init")
    (folder / "init").chmod(0o755)
    (version,) = (path.name for path in (root / "usr/lib/modules").iterdir())
    run("depmod", "--basedir", root, version)
    ask = ["modprobe", "--dirname", root, "--set-version", version, "--show-depends", "--all"]
    lines = run(*ask, *BOOT_MODULES, capture_output=True, text=True).stdout.splitlines()
    files = dict.fromkeys(line[7:].strip() for line in lines if line.startswith("insmod "))
    for number, file in enumerate(files):
        with (lzma.open if file.endswith(".xz") else open)(file, "rb") as module:
            (folder / f"modules/{number:02}.ko").write_bytes(module.read())
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    run("cpio", "--quiet", "-oH", "newc", "-O", archive, cwd=folder, input=names, text=True)


def build(machine, folder, packages=(), files=()):
    """Fill `folder` with kernel, initramfs, system.img and an empty spare.img."""
    root = folder / "root"
    folder.mkdir(parents=True, exist_ok=True)
    if not root.exists():
        unpack_debian(machine, root, packages)
    install_cowtask(machine, root)
    for name, text in dict(files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    make_initramfs(root, folder / "early", folder / "initramfs")
    shutil.copy(*root.glob("boot/vmlinuz-*"), folder / "kernel")
    for name in ("system.img", "spare.img"):
        with open(folder / name, "wb") as image:
            image.truncate(4 << 30)
    run("mkfs.ext4", "-q", "-d", root, folder / "system.img")
