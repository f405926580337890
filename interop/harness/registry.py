"""A provider and module registry over HTTPS: the program of `crates/test-registry`, which signs what it serves."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.tools import PROVIDER_MIRROR, REGISTRY

VERSION = "3.3.0"
REAL_PACKAGE = next((PROVIDER_MIRROR / "registry.terraform.io/hashicorp/null" / VERSION).iterdir())
PLATFORM = REAL_PACKAGE.name


@dataclass
class Registry:
    """Serves what was published before `running`. A file in `folder/web` is served as it is, in place of any other."""

    folder: Path
    environment: dict[str, str]

    def write(self, text: str, name: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def publish_provider(self, *, is_real: bool = False) -> None:
        """`acme/null`, for this platform and another. Unless it is real, it is only good for `init`."""
        release = f"providers/acme/null/{VERSION}"
        self.write("other", f"{release}/plan9_mips/terraform-provider-null")
        if is_real:
            (self.folder / release / PLATFORM).symlink_to(REAL_PACKAGE)
        else:
            self.write("own", f"{release}/{PLATFORM}/terraform-provider-null")

    @contextmanager
    def running(self) -> Iterator[str]:
        """Gives `127.0.0.1:PORT`. The engines trust it, have no mirror, and reach any other host only through it."""
        pipe = subprocess.PIPE
        with subprocess.Popen([REGISTRY, self.folder], stdin=pipe, stdout=pipe, text=True) as process:
            assert process.stdout
            host = process.stdout.readline().strip()
            assert host, "The registry stopped."
            self.environment |= {"SSL_CERT_FILE": str(self.folder / "authority.pem"), "HTTPS_PROXY": f"http://{host}"}
            self.configure("")
            yield host

    def configure(self, text: str) -> None:
        """Replaces the engines' CLI configuration."""
        Path(self.environment["TF_CLI_CONFIG_FILE"]).write_text(text)
