"""An emulator of AWS."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.servers import LOOPBACK, free_port, is_listening, running, server_folder
from harness.tools import TOOLS


@contextmanager
def start() -> Iterator[str]:
    """Gives the endpoint's URL."""
    port = free_port()
    command = (TOOLS / "python/bin/moto_server", "--host", LOOPBACK, "--port", str(port))
    # The interpreter may be installed in root's home folder.
    with (
        server_folder() as folder,
        running(
            *command,
            folder=folder,
            is_ready=lambda: is_listening(port),
            environment={"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"},
            keeps_root=True,
        ),
    ):
        yield f"http://{LOOPBACK}:{port}"
