"""STS, SSO, `aws login`, a container's endpoint, an instance's metadata and S3, on one port.

An access key is its owner's name. That of a role is `CALLER.ROLE`, so it shows the whole chain.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from harness import web
from harness.logins.common import Tokens, owner
from harness.servers import LOOPBACK, serving

ROLES = "/latest/meta-data/iam/security-credentials/"


@dataclass
class Aws:
    tokens: Tokens
    url: str = ""
    objects: dict[str, bytes] = field(default_factory=dict)
    # The forms that were sent to STS.
    assumed: list[dict[str, str]] = field(default_factory=list)
    container_failures: int = 0
    # With a hop limit of 1, a container never gets the answer that holds IMDSv2's token.
    loses_metadata_tokens: bool = False

    def keys(self, name: str) -> dict[str, str]:
        issued = {"AccessKeyId": self.tokens.issue(name), "SecretAccessKey": "s"}
        return issued | {"SessionToken": "t", "Token": "t", "Expiration": self.tokens.expiry_text()}


def handler(aws: Aws) -> type[web.Handler]:
    class Handler(web.Handler):
        def serve(self) -> None:
            body = self.body()
            if self.route.startswith("/states"):
                self.store(body)
            elif self.route.startswith("/latest/"):
                self.metadata()
            elif self.route == "/container":
                self.container()
            elif self.route == "/":
                self.sts(dict(parse_qsl(body.decode())))
            else:
                self.session(json.loads(body or "{}"))

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

        def signer(self) -> str:
            found = re.search("Credential=([^/]+)", self.headers.get("Authorization", ""))
            return found[1] if found else ""

        def xml(self, status: int, text: str) -> None:
            self.answer(status, text.encode(), {"Content-Type": "text/xml"})

        def store(self, body: bytes) -> None:
            key = self.route.removeprefix("/states").removeprefix("/")
            if not aws.tokens.admit(self.signer()):
                self.xml(400, "<Error><Code>ExpiredToken</Code></Error>")
            elif not key:
                names = [name for name in aws.objects if name.startswith(self.query.get("prefix", ""))]
                listed = "".join(f"<Contents><Key>{name}</Key></Contents>" for name in names)
                self.xml(200, f"<ListBucketResult>{listed}</ListBucketResult>")
            elif self.command == "PUT" and self.headers["If-None-Match"] and key in aws.objects:
                self.xml(412, "<Error><Code>PreconditionFailed</Code></Error>")
            elif self.command == "PUT":
                aws.objects[key] = body
                self.answer(200)
            elif key not in aws.objects:
                self.xml(404, "<Error><Code>NoSuchKey</Code></Error>")
            elif self.command == "DELETE":
                del aws.objects[key]
                self.answer(204)
            else:
                self.answer(200, aws.objects[key])

        def sts(self, form: dict[str, str]) -> None:
            aws.assumed.append(form)
            caller = form.get("WebIdentityToken", owner(self.signer())).strip()
            role = form["RoleArn"].rpartition("/")[2]
            if role == "forbidden":
                return self.xml(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
            keys = "".join(f"<{name}>{value}</{name}>" for name, value in aws.keys(f"{caller}.{role}").items())
            action = form["Action"]
            result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
            self.xml(200, f"<{action}Response>{result}</{action}Response>")

        def session(self, asked: dict[str, str]) -> None:
            secrets = {"secretAccessKey": "s", "sessionToken": "t"}
            if self.route == "/federation/credentials":
                key = aws.tokens.issue(f"{self.headers['x-amz-sso_bearer_token']}.{self.query['role_name']}")
                issued = secrets | {"accessKeyId": key, "expiration": aws.tokens.expiry() * 1000}
                self.answer(200, {"roleCredentials": issued})
            elif self.route == "/token":
                self.answer(200, {"accessToken": asked["refreshToken"], "expiresIn": 3600, "tokenType": "Bearer"})
            elif self.route == "/v1/token" and self.headers["DPoP"]:
                keys = secrets | {"accessKeyId": aws.tokens.issue(asked["refreshToken"])}
                renewed = {"refreshToken": asked["refreshToken"], "expiresIn": 900, "tokenType": "aws_sigv4"}
                self.answer(200, renewed | {"accessToken": keys})
            else:
                self.answer(404)

        def container(self) -> None:
            aws.container_failures -= 1
            if aws.container_failures >= 0:
                self.answer(503, {"code": "Unavailable", "message": "Try again."})
            else:
                self.answer(200, aws.keys(self.headers.get("Authorization", "container")))

        def metadata(self) -> None:
            lifetime = "x-aws-ec2-metadata-token-ttl-seconds"
            if self.command == "PUT" and aws.loses_metadata_tokens:
                self.rfile.read()
            elif self.command == "PUT":
                self.answer(200, b"v2", {lifetime: self.headers[lifetime]})
            elif self.route == ROLES:
                self.answer(200, b"machine")
            elif self.route == f"{ROLES}machine":
                version = self.headers.get("x-aws-ec2-metadata-token", "v1")
                self.answer(200, aws.keys(f"instance-{version}") | {"Code": "Success"})
            else:
                self.answer(404)

    return Handler


@contextmanager
def start(tokens: Tokens) -> Iterator[Aws]:
    """Sends every AWS call of the project here, and takes the environment's keys away."""
    aws = Aws(tokens)
    with serving(handler(aws)) as port:
        aws.url = f"http://{LOOPBACK}:{port}"
        environment = tokens.project.environment
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            del environment[name]
        for service in ("", "_SSO", "_SSO_OIDC", "_SIGNIN"):
            environment[f"AWS_ENDPOINT_URL{service}"] = aws.url
        environment |= {"AWS_EC2_METADATA_SERVICE_ENDPOINT": aws.url, "OXISOL_TEST_LOOPBACK_ONLY": "1"}
        yield aws
