"""The certificate authority of one run. Its key exists only in this process's memory.

Its certificate names the hosts that it may vouch for, so a client refuses it for any other.
"""

import os
import re
import warnings
from binascii import a2b_base64
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    pkcs12,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cowtask.sandbox import disk
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.network import trust

if TYPE_CHECKING:
    from ssl import SSLContext

# Apple's clients refuse a server's certificate that lasts longer than 398 days.
_LIFETIME, _CLOCK_SLACK = timedelta(days=390), timedelta(days=1)
_MOST_CONTEXTS = 256
_JKS_MAGIC = b"\xfe\xed\xfe\xed"


class Authority:
    """Vouches for `hosts`: names, addresses, or `*.` and a domain."""

    def __init__(self, hosts: Collection[str]) -> None:
        self._hosts = sorted(hosts)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string(f"CN=cowtask run {os.urandom(6).hex()}")
        self._contexts: dict[str, SSLContext] = {}
        usage = x509.KeyUsage(
            digital_signature=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        )
        self.certificate = (
            self._draft(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(self._constraints(), critical=True)
            .sign(self._key, hashes.SHA256())
        )

    def covers(self, host: str) -> bool:
        return any(
            host.endswith(each[1:]) if each.startswith("*.") else host == each
            for each in self._hosts
        )

    def context_for(self, host: str) -> "SSLContext":
        """A TLS server's, with a certificate for that host."""
        if host not in self._contexts:
            if len(self._contexts) == _MOST_CONTEXTS:
                self._contexts.clear()
            key = ec.generate_private_key(ec.SECP256R1())
            self._contexts[host] = _serving(
                self.issue(host, key).public_bytes(Encoding.PEM),
                key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
            )
        return self._contexts[host]

    def issue(self, host: str, key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
        name = x509.IPAddress(ip_address(host)) if _is_address(host) else x509.DNSName(host)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        # It has no common name, which GnuTLS would take for a host's and hold to the constraints.
        subject = x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "cowtask")])
        return (
            self._draft(subject, key)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )

    def _draft(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey
    ) -> x509.CertificateBuilder:
        now, public = datetime.now(UTC), key.public_key()
        return (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(public)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SLACK)
            .not_valid_after(now + _LIFETIME)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        )

    def _constraints(self) -> x509.NameConstraints:
        """A kind of name that is not mentioned is free, and a name permits all names below it."""
        addresses = [host for host in self._hosts if _is_address(host)]
        names = [host for host in self._hosts if host not in addresses]
        permitted: list[x509.GeneralName] = [x509.IPAddress(ip_network(a)) for a in addresses]
        permitted += [x509.DNSName(name.removeprefix("*.")) for name in names or ["invalid"]]
        excluded: list[x509.GeneralName] = [
            x509.DNSName(f".{name}")
            for name in names
            if not (self.covers(f"*.{name}") or any(n.endswith(f".{name}") for n in names))
        ]
        if not addresses:
            excluded += [x509.IPAddress(ip_network(every)) for every in ("0.0.0.0/0", "::/0")]
        return x509.NameConstraints(permitted, excluded or None)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _serving(certificate: bytes, key: bytes) -> "SSLContext":
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    # The library loads a key only from a path. A pipe has one, and leaves nothing on a disk.
    with ExitStack() as stack:
        paths = []
        for data in (certificate, key):
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            with disk.Descriptor(writing) as end:
                disk.write(end, data)
            paths.append(f"/dev/fd/{reading}")
        context.load_cert_chain(*paths)
    return context


def verifying(roots: str) -> "SSLContext":
    """A TLS client's, which trusts what the user's own programs do."""
    import ssl

    context = ssl.create_default_context()
    # Python 3.13 began to refuse many companies' own authorities, which other clients accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["http/1.1"])
    for certificate in trust.certificates_in(roots + trust.system_roots()):
        with suppress(ssl.SSLError):
            context.load_verify_locations(cadata=certificate)
    return context


def publish(
    authorities: Sequence[Authority],
    folder: Path,
    roots: str,
    java_roots: str | None,
    projects_roots: str = "",
) -> None:
    """Write the files by which clients trust these authorities, and the usual roots still."""
    ours = (each.certificate.public_bytes(Encoding.PEM).decode() for each in authorities)
    extra = "".join(ours) + roots
    bundle = trust.certificates_in(extra + projects_roots + trust.system_roots())
    with warnings.catch_warnings(action="ignore"):  # Some old roots break the format's rules.
        encoded = [*_in_pem(bundle), *_in_java_store(java_roots)]
        entries = [
            pkcs12.PKCS12Certificate(certificate, b"%d" % number)
            for number, certificate in enumerate(_parsed(dict.fromkeys(encoded)))
        ]
        store = pkcs12.serialize_java_truststore(entries, NoEncryption())
    try:
        disk.save(folder / trust.JAVA_STORE, store)
        disk.save(folder / trust.EXTRA, extra.encode())
        disk.save(folder / trust.BUNDLE, "".join(f"{each}\n" for each in bundle).encode())
    except OSError as error:
        raise SandboxError(f"the run's certificates cannot be written: {error}") from None


def _in_pem(certificates: Sequence[str]) -> Iterator[bytes]:
    for certificate in certificates:
        with suppress(ValueError):
            yield a2b_base64(certificate.split("-----")[2])


def _in_java_store(path: str | None) -> Iterator[bytes]:
    with suppress(OSError, ValueError):
        data = Path(path).read_bytes() if path else b""
        if data.startswith(_JKS_MAGIC):
            # Java's older format keeps each certificate in the clear, after its type and length.
            for found in re.finditer(rb"(?s)\x00\x05X\.509(....)", data):
                yield data[found.end() : found.end() + int.from_bytes(found[1])]
            return
        for password in (None, b"changeit") if data else ():
            with suppress(ValueError):
                for entry in pkcs12.load_pkcs12(data, password).additional_certs:
                    yield entry.certificate.public_bytes(Encoding.DER)
                return


def _parsed(encoded: Collection[bytes]) -> Iterator[x509.Certificate]:
    for data in encoded:
        with suppress(ValueError, x509.InvalidVersion):
            yield x509.load_der_x509_certificate(data)
