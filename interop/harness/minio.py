"""MinIO, which checks S3's signatures and honours its conditional writes."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]

from harness.servers import LOOPBACK, free_port, is_listening, running, server_folder
from harness.tools import TOOLS

BUCKET, USER, PASSWORD, KMS_KEY = "states", "testing", "testing-only", "testing-key"


def client(service: str, url: str, key: str = USER, secret: str = PASSWORD, token: str | None = None) -> Any:  # noqa: ANN401
    """For MinIO or moto."""
    settings = Config(proxies={}, defaults_mode="legacy")
    return boto3.Session(key, secret, token, "us-east-1").client(service, endpoint_url=url, config=settings)


@contextmanager
def start() -> Iterator[str]:
    """Gives the endpoint's URL."""
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    s3 = client("s3", url)

    def has_bucket() -> bool:
        with suppress(s3.exceptions.ClientError):
            return is_listening(port) and bool(s3.create_bucket(Bucket=BUCKET))
        return False

    environment = {
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(bytes(32)).decode()}",
        "MINIO_BROWSER": "off",
        # It would otherwise ask its makers for a newer release.
        "MINIO_UPDATE": "off",
    }
    command = (TOOLS / "stores/bin/minio", "server", "--quiet", "--address", f"{LOOPBACK}:{port}", "data")
    with (
        server_folder() as folder,
        running(*command, folder=folder, is_ready=has_bucket, environment=environment | {"HOME": str(folder)}),
    ):
        yield url
