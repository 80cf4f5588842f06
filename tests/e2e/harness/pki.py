"""Certificates for test origins."""

import datetime
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_PEM = serialization.Encoding.PEM


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _key_text(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8,
                             serialization.NoEncryption()).decode()


class Authority:
    """A certificate authority. A world trusts its own; make another for an untrusted origin.

    With `below`, it is an intermediate of that authority, constrained to that domain.
    """

    def __init__(self, name: str = "Test origins CA",
                 below: "tuple[Authority, str] | None" = None) -> None:
        self._name = _subject(name)
        self._key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        extensions = [(x509.BasicConstraints(True, None), True), (usage, True)]
        if below:
            extensions.append((x509.NameConstraints([x509.DNSName(below[1])], None), True))
        issuer = below[0] if below else self
        self.certificate: str = issuer._sign(self._name, self._key, 30, extensions)
        self._chain = self.certificate if below else ""

    @property
    def key(self) -> str:
        return _key_text(self._key)

    def issue(self, *names: str, days: int = 30, common_name: str = "Test origin") -> str:
        """A server's certificate and key as one PEM text. With `days=-1` it has expired."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName(map(_alternative_name, names))
        return self._sign(_subject(common_name), key, days, [
            *([(alternatives, False)] if names else []),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
        ]) + self._chain + _key_text(key)

    def server_context(self, *names: str, days: int = 30, common_name: str = "Test origin",
                       alpn: Sequence[str] = ("http/1.1",)) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(alpn)
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_text(self.issue(*names, days=days, common_name=common_name))
            context.load_cert_chain(file.name)
        return context

    def _sign(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int,
              extensions: list[tuple[x509.ExtensionType, bool]]) -> str:
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject).issuer_name(self._name)
            .public_key(key.public_key()).serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False))
        for extension, critical in extensions:
            builder = builder.add_extension(extension, critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM).decode()
