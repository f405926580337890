"""The server's private modules: published with HashiCorp's client, and installed by each engine and by runs."""

import io

import pytest
from playwright.sync_api import Page, expect
from pytfe import TFEClient, TFEConfig
from pytfe import models as m

from harness.browser import barriers, follow, photograph, submit
from harness.cloud import Client
from harness.project import Project
from harness.tools import Engine
from harness.workspaces import ADMIN_TOKEN, ORGANIZATION, Server, archive

MODULE = """
    variable "name" {
      type        = string
      description = "Who is greeted."
    }
    output "text" { value = "${var.name} VERSION" }"""

each_engine = pytest.mark.parametrize("engine", Engine, ids=str)


@pytest.fixture(autouse=True)
def published(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "*")
    tfe = TFEClient(TFEConfig(address=server.url, token=ADMIN_TOKEN, ca_bundle=str(server.certificate)))
    tfe.registry_modules.create(ORGANIZATION, m.RegistryModuleCreateOptions(name="greeting", provider="null"))
    module = m.RegistryModuleID(organization=ORGANIZATION, name="greeting", provider="null")
    for number in ["1.9.0", "1.10.0", "2.0.0"]:
        version = tfe.registry_modules.create_version(module, m.RegistryModuleCreateVersionOptions(version=number))
        files = archive({"main.tf": MODULE.replace("VERSION", number), "README.md": "Says <b>hello."})
        tfe.registry_modules.upload_tar_gzip(version.links["upload"], io.BytesIO(files))
    assert tfe.registry_modules.read(module).status == "setup_complete"


def calling(host: str) -> str:
    return f"""
        module "it" {{
          source  = "{host}/acme/greeting/null"
          version = "~> 1.0"
          name    = "Ada"
        }}
        output "text" {{ value = module.it.text }}"""


@each_engine
def test_each_engine_installs_with_a_token(project: Project, server: Server, engine: Engine) -> None:
    # A registry's name needs a dot.
    host = f"127.0.0.1:{server.port}"
    project.engine = engine
    project.write(calling(host))
    project.run("init", expect=1)
    project.environment[f"TF_TOKEN_{host}"] = ADMIN_TOKEN
    project.run("init")
    project.apply()
    assert project.run("output", "-raw", "text").stdout == "Ada 1.10.0"


# Terraform 1.15 installs modules before it reads the backend, and would ask the real host of that name.
@pytest.mark.parametrize("engine", [Engine.OXISOL, Engine.TOFU], ids=str)
def test_a_run_knows_its_server_as_localterraform(project: Project, server: Server, engine: Engine) -> None:
    project.engine = engine
    client = Client(project, server)
    client.init(calling("localterraform.com"))
    # The run must install the module itself.
    project.write(".terraform/\n", ".terraformignore")
    client.run("apply", "-auto-approve")
    assert client.outputs() == {"text": "Ada 1.10.0"}
    run = server.api.start_run(client.workspace(), {"main.tf": calling("localterraform.com")})
    server.api.settle(run, "planned_and_finished")


def test_the_page_shows_each_version(page: Page) -> None:
    page.goto("/app/acme/workspaces")
    follow(page, "Modules", "greeting")
    expect(page.locator("#inputs")).to_contain_text("Who is greeted.")
    expect(page.get_by_text("Says <b>hello.")).to_be_visible()
    assert barriers(page) == []
    photograph(page, "module")
    submit(page, "Delete version 2.0.0")
    expect(page.get_by_label("Version").get_by_role("option")).to_have_text(["1.10.0", "1.9.0"])
