"""Backends on the suite's servers."""

import json
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harness import minio
from harness.project import Project

TABLE = "locks"


@dataclass
class Backend:
    kind: str
    # From a name that tells a state from the server's others.
    arguments_for: Callable[[str], Mapping[str, object]]
    prefix: str = field(default_factory=lambda: f"t{uuid.uuid4().hex}")

    def arguments(self, name: str = "main") -> Mapping[str, object]:
        return self.arguments_for(f"{self.prefix}_{name}")

    def configure(self, project: Project, name: str = "main") -> None:
        """Writes a complete `backend` block."""
        block = f'terraform {{\nbackend "{self.kind}" {{\n{assignments(self.arguments(name))}}}\n}}\n'
        project.write(block, "backend.tf")


def assignments(arguments: Mapping[str, object]) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in arguments.items())


def s3(url: str, services_url: str, **more: object) -> Backend:
    """`services_url` serves all of AWS but S3."""
    endpoints = dict.fromkeys(["dynamodb", "iam", "sso", "sts"], services_url) | {"s3": url}
    fixed = {"bucket": minio.BUCKET, "region": "us-east-1", "use_path_style": True, "endpoints": endpoints}
    return Backend("s3", lambda name: fixed | {"key": f"{name}/a b+c.tfstate"} | more)


def on_minio(url: str, services_url: str, **more: object) -> Backend:
    return s3(url, services_url, access_key=minio.USER, secret_key=minio.PASSWORD, **more)


def http(url: str) -> Backend:
    addresses = ["address", "lock_address", "unlock_address"]
    return Backend("http", lambda name: {"retry_max": 0} | dict.fromkeys(addresses, f"{url}/{name}"))


def create_table(url: str, *credentials: str) -> None:
    minio.client("dynamodb", url, *credentials).create_table(
        TableName=TABLE,
        KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )


def lock_id(refusal: str) -> str:
    """From either engine's error."""
    found = re.search(r"\bID: {2,}(\S+)", refusal)
    assert found, refusal
    return found[1]
