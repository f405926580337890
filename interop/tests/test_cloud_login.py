"""`login` and `logout` of each engine, against the workspace server's own pages."""

import html
import json
import re
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, build_opener

import pytest

from harness.cloud import Client
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine
from harness.workspaces import Api, Server

PASSWORD = "correct horse battery"


class Visitor:
    """As much of a browser as these pages need."""

    def __init__(self, server: Server) -> None:
        secure = HTTPSHandler(context=ssl.create_default_context(cafile=server.certificate))
        self.opener = build_opener(ProxyHandler({}), secure, HTTPCookieProcessor())

    def open(self, url: str, form: dict[str, str] | None = None) -> None:
        with self.opener.open(url, urlencode(form).encode() if form else None) as response:
            self.url, self.page = response.url, response.read().decode()

    def submit(self, action: str, **fields: str) -> None:
        [(target, form)] = re.findall(rf'(?s)<form[^>]* action="([^"]*/actions/{action}[^"]*)"(.*?)</form>', self.page)
        hidden = re.findall(r'type="hidden" name="([^"]*)" value="([^"]*)"', form)
        self.open(urljoin(self.url, html.unescape(target)), {name: html.unescape(it) for name, it in hidden} | fields)


def log_in(project: Project, server: Server, answer: str) -> int:
    """As the first administrator, who is not yet signed in. Gives the command's exit code."""
    first = Visitor(server)
    first.open(re.findall(r"https://\S+/invitation/\S+", server.output.read_text())[0])
    first.submit("accept", name="ada", email="", password=PASSWORD, again=PASSWORD)
    home = Path(project.environment["HOME"])
    # Terraform counts on its check for updates to have made this folder.
    (home / ".terraform.d").mkdir()
    opener, opened = home / "xdg-open", home / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" >{opened}.new; mv {opened}.new {opened}\n')
    opener.chmod(0o755)
    project.environment["PATH"] = f"{home}:{project.environment['PATH']}"
    # The first would be used in place of the stored token, and the second hides it.
    del project.environment[f"TF_TOKEN_{server.host}"], project.environment["TF_CLI_CONFIG_FILE"]

    with project.start("login", server.host, asks=True) as process:
        print("yes", file=process.stdin, flush=True)
        wait_until(lambda: opened.exists() or process.poll() is not None, "the browser to be opened")
        assert opened.exists(), process.communicate()
        visitor = Visitor(server)
        visitor.open(opened.read_text().strip())
        visitor.submit("password", name="ada", password=PASSWORD)
        # The peers may close their listener before it has answered.
        with suppress(ConnectionError):
            visitor.submit(answer)
        print(*process.communicate())
        return process.returncode


@pytest.mark.parametrize("engine", Engine, ids=str)
def test_login_stores_a_token_that_works(project: Project, server: Server, engine: Engine) -> None:
    project.engine = engine
    assert log_in(project, server, "approve") == 0
    [stored] = Path(project.environment["HOME"]).rglob("credentials.tfrc.json")
    token = json.loads(stored.read_text())["credentials"][server.host]["token"]
    assert Api(server.url, server.certificate, token).attributes("account/details")["username"] == "ada"
    client = Client(project, server)
    client.init("")
    assert client.workspace()
    project.run("init", by=Engine.TERRAFORM if engine == Engine.OXISOL else Engine.OXISOL)
    project.run("logout", server.host)
    assert token not in stored.read_text()
    assert "login" in client.run("init", expect=1).output


def test_a_login_that_is_denied_stores_nothing(project: Project, server: Server) -> None:
    assert log_in(project, server, "deny") == 1
    assert not list(Path(project.environment["HOME"]).rglob("credentials.tfrc.json"))
