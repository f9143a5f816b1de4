"""A throwaway certificate authority, made with the openssl command."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

LOOPBACK_NAMES = "DNS:localhost,IP:127.0.0.1,IP:::1"


@dataclass(frozen=True)
class Identity:
    """PEM files: a certificate, its key, and the authority that signed it."""

    cert: Path
    key: Path
    ca: Path

    @property
    def files(self) -> dict[str, str]:
        """As the `tls` block of weir, df_engine or the Collector names them."""
        return {"cert_file": str(self.cert), "key_file": str(self.key)}


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self.ca = folder / "ca.crt"
        self._key = self._create("ca", "-addext", "keyUsage=keyCertSign").key

    def issue(self, name: str, names: str = LOOPBACK_NAMES) -> Identity:
        """A certificate for a server or a client, with `name` as its common name."""
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        return self._create(name, "-CA", str(self.ca), "-CAkey", str(self._key), *extensions)

    def _create(self, name: str, *options: str) -> Identity:
        made = Identity(self._folder / f"{name}.crt", self._folder / f"{name}.key", self.ca)
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        command += ["-days", "2", "-subj", f"/CN={name}", "-out", str(made.cert), "-keyout", str(made.key)]
        subprocess.run([*command, *options], check=True, capture_output=True)
        return made
