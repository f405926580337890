"""Vault in its development mode. OpenBao is a fork of it, with the same transit engine."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.servers import LOOPBACK, call, free_port, running, server_folder
from harness.tools import TOOLS

PROGRAM = TOOLS / "vault/bin/vault"
TOKEN = "root-token"
KEY = "states"


@contextmanager
def start() -> Iterator[str]:
    """Gives the server's URL. It has the transit key KEY."""
    address = f"{LOOPBACK}:{free_port()}"
    command = (PROGRAM, "server", "-dev", f"-dev-listen-address={address}", f"-dev-root-token-id={TOKEN}")
    with server_folder() as folder:
        variables = {"HOME": str(folder), "VAULT_ADDR": f"http://{address}", "VAULT_TOKEN": TOKEN}

        def is_ready() -> bool:
            return "Root Token" in (folder / "log").read_text()

        with running(*command, folder=folder, is_ready=is_ready, environment=variables):
            call(PROGRAM, "secrets", "enable", "transit", folder=folder, environment=variables)
            call(PROGRAM, "write", "-force", f"transit/keys/{KEY}", folder=folder, environment=variables)
            yield variables["VAULT_ADDR"]
