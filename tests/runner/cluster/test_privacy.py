"""Variables leave loopback only over TLS.

The scene runs as a program, in a network namespace that has nothing but its own addresses.
"""

import datetime
import fcntl
import ipaddress
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cowtask.runner import UsageError
from cowtask.runner.cluster.privacy import refuse_exposure
from support.cluster import Cluster, Meter
from support.levels import CLONE, need_level
from support.needs import need_program
from support.project import Project

HOST = "192.0.2.1"
_SET_ADDRESS, _SET_FLAGS, _UP = 0x8916, 0x8914, 1


@pytest.mark.parametrize(
    "address",
    ["tcp://localhost:1", "tcp://127.0.0.1:1", "tcp://127.9.9.9:1", "tcp://[::1]:1", "tls://a:1"],
)
def test_these_addresses_may_carry_a_variable(address):
    assert refuse_exposure({"KEY": "value"}, address, "it is far") is None


@pytest.mark.parametrize(
    "host", [HOST, "0.0.0.0", "[::]", "a.test", "localhost.a.test", "127.0.0.1.a.test", "[", ""]
)
def test_no_other_address_may(host):
    refuse_exposure({}, f"tcp://{host}:1", "it is far")
    with pytest.raises(UsageError, match="KEY would travel unencrypted, since it is far"):
        refuse_exposure({"KEY": "value"}, f"tcp://{host}:1", "it is far")


@pytest.mark.slow
def test_off_loopback_a_variable_goes_only_over_tls(tmp_path):
    need_level(CLONE)
    command = [need_program("unshare"), "--map-root-user", "--net", sys.executable, __file__]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([*command, tmp_path], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "plain\ntls\n"), done.stderr


def give_the_namespace_its_addresses():
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        address = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(HOST))
        fcntl.ioctl(handle, _SET_ADDRESS, address)


def certificate(file):
    """One that is its own authority, in a file with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=cluster"), datetime.timedelta(1)
    made = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(True, None), True)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    file.write_bytes(made.public_bytes(pem) + private)
    return str(file)


def scene(folder):
    shop = Project(folder / "shop").write({"a.txt": "a\n"})
    command = ("--", "sh", "-c", 'echo "[$TOKEN]" > seen')

    def attempt(name, on, *words, **more):
        return shop.cli("try", name, "-n", "1", "--on", on, *words, *command, **more).stderr

    with Cluster(Path(tempfile.mkdtemp()), folder, host=HOST) as cluster:
        worker = cluster.add_worker().await_start()
        assert "TOKEN would travel" in attempt("t", cluster.address, "--env", "TOKEN=1", code=2)
        # A tunnel makes only the first hop private.
        with Meter(cluster.address) as tunnel:
            refusal = attempt("t", tunnel.address, "--env", "TOKEN=1", code=2)
        assert f"{worker.address} reaches its scheduler at {cluster.address}" in refusal
        attempt("t", cluster.address)
        assert shop.in_copy("seen", "t-1") == "[]\n"
        print("plain")

    top = Path(tempfile.mkdtemp())
    ours, strangers = certificate(top / "ours.pem"), certificate(top / "strangers.pem")
    flags = ["--protocol", "tls", "--tls-ca-file", ours, "--tls-cert", ours, "--tls-key", ours]

    def holding(file):
        tls = "DASK_DISTRIBUTED__COMM__TLS__"
        named = {f"{tls}CA_FILE": ours, f"{tls}CLIENT__CERT": file, f"{tls}CLIENT__KEY": file}
        return os.environ | named

    with Cluster(top, folder, host=HOST, flags=flags) as cluster:
        cluster.add_worker()
        assert cluster.address.startswith(f"tls://{HOST}:")
        for env in (os.environ, holding(strangers)):
            env = env | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
            assert "cannot connect" in attempt("u", cluster.address, env=env, code=1)
        attempt("u", cluster.address, "--env", "TOKEN=private", env=holding(ours))
        assert shop.in_copy("seen", "u-1") == "[private]\n"
        print("tls")


if __name__ == "__main__":
    give_the_namespace_its_addresses()
    scene(Path(sys.argv[1]))
