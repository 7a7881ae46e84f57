"""Hosts that share only a switch: each has a network namespace, an address and a disk of its own.

The switch is in a namespace too, so nothing here has a route to this machine or beyond it.
"""

import ctypes
import ipaddress
import os
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cluster.processes import started
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_KEPT = ("PATH", "PYTHONPATH", "LANG", "NUMBA_CACHE_DIR", "OPENBLAS_")  # its kernels round apart


class Network:
    """Every host sees its own folder at `disk`, with ca.pem, cert.pem and key.pem in it."""

    def __init__(self, folder, names, running):
        self.folder, self.disk, self._running = folder, folder / "hosts", running
        self.address = {name: f"10.77.0.{number}" for number, name in enumerate(names, 1)}
        self._prefix, self.delayed = f"patchyard-{uuid.uuid4().hex[:6]}", True
        for name in ("switch", *names):
            subprocess.run(["ip", "netns", "add", self._space(name)], check=True)
            running.callback(subprocess.run, ["ip", "netns", "delete", self._space(name)])
        self._ip("switch", "link add name bridge0 up type bridge")
        for name, address in self.address.items():
            self._ip(
                "switch",
                f"link add name to-{name} type veth peer name eth0 netns {self._space(name)}",
            )
            self._ip("switch", f"link set dev to-{name} master bridge0 up")
            self._ip(name, f"address add {address}/24 dev eth0")
            self._ip(name, "link set dev eth0 up")
            self._ip(name, "link set dev lo up")
            # 20 ms there and back, where the kernel has netem.
            delay = f"tc -n {self._space(name)} qdisc add dev eth0 root netem delay 10ms"
            self.delayed &= not subprocess.run(delay.split(), capture_output=True).returncode
            (self.disk / name).mkdir(parents=True)
        _write_certificates(self.disk, self.address)

    def start(self, host, *command, env=None):
        """Start a program with none of our environment but what finds our code and its BLAS."""
        mount = 'mount --bind "$0/$1" "$0" && cd "$0" && shift && exec "$@"'
        there = ["ip", "netns", "exec", self._space(host), "sh", "-c", mount, self.disk, host]
        own = {name: None for name in os.environ if not name.startswith(_KEPT)}
        own |= {"HOME": self.disk, "SSL_CERT_FILE": self.disk / "ca.pem", "DO_NOT_TRACK": 1}
        log = self.folder / f"{host}-{uuid.uuid4().hex[:4]}.log"
        process = self._running.enter_context(started([*there, *command], log, own | (env or {})))
        self._running.callback(process.kill)  # an unplugged worker would wait to say goodbye
        return process

    def plug(self, host, *, connected):
        """An unplugged host's packets vanish, and nobody is told."""
        self._ip(
            "switch", f"link set dev to-{host} {'master bridge0' if connected else 'nomaster'}"
        )

    @contextmanager
    def at(self, host):
        """Be on a host's network, in this thread and those that it starts."""
        setns = ctypes.CDLL(None).setns
        with (
            Path("/proc/thread-self/ns/net").open() as here,
            Path("/run/netns", self._space(host)).open() as there,
        ):
            assert setns(there.fileno(), 0) == 0
            try:
                yield
            finally:
                assert setns(here.fileno(), 0) == 0

    def _space(self, name):
        return f"{self._prefix}-{name}"

    def _ip(self, name, command):
        subprocess.run(["ip", "-n", self._space(name), *command.split()], check=True)


@contextmanager
def network(folder, names):
    with ExitStack() as running:
        yield Network(folder, names, running)


def _write_certificates(disks, addresses):
    signer, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()

    def certificate(name, key, *extensions):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "lab"))
        days = now - timedelta(1), now + timedelta(1)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), serial, *days)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(signer, hashes.SHA256()).public_bytes(pem)

    signs = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    authority = certificate("lab", signer, x509.BasicConstraints(True, None), signs)
    for name, address in addresses.items():
        key = ec.generate_private_key(ec.SECP256R1())
        known_as = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        (disks / name / "ca.pem").write_bytes(authority)
        (disks / name / "cert.pem").write_bytes(certificate(name, key, known_as))
        (disks / name / "key.pem").touch(0o600)
        (disks / name / "key.pem").write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
        )
