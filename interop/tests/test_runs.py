"""What a remote run sees, and what it leaves."""

import io
import re
import tarfile
from contextlib import ExitStack

import pytest

from harness.project import Project
from harness.registry import PLATFORM, VERSION, Registry
from harness.runs import apply, shell
from harness.servers import wait_until
from harness.tools import Engine
from harness.workspaces import ORGANIZATION, Server


def outputs(server: Server, workspace: str) -> dict[str, object]:
    return {name: output["value"] for name, output in server.api.state(workspace)["outputs"].items()}


def test_an_apply_has_its_plans_files_and_its_own_variables(server: Server) -> None:
    api = server.api
    workspace = api.workspace("prod", working_directory="live")
    api.variable(workspace, "text", 'not ${an} "expression"')
    api.variable(workspace, "tags", '{ "Name"="test"} # note', hcl=True)
    api.variable(workspace, "pass", "only-for-now")
    api.variable(workspace, "unused", "x")
    api.variable(workspace, "TF_VAR_text", "loses", "env")
    api.variable(workspace, "TF_CLI_ARGS_plan", "-var-file=extra.tfvars", "env")
    main = """
        terraform {
          backend "s3" {}
        }
        variable "text" {}
        variable "tags" {}
        variable "extra" {}
        variable "pass" { ephemeral = true }
        module "near" { source = "../near" }
        data "archive_file" "code" {
          type        = "zip"
          source_dir  = "../near"
          output_path = "out/code.zip"
        }
        resource "terraform_data" "check" {
          input = path.cwd
          provisioner "local-exec" {
            command = "test -s out/code.zip && test ${var.pass} = only-for-now && test -z $OXISOL_ADMIN_TOKEN"
          }
        }
        output "all" { value = [terraform.workspace, var.text, var.tags, var.extra, module.near.name] }
    """
    files = {"live/main.tf": main, "near/main.tf": 'output "name" { value = "near" }'}
    files |= {"live/a.auto.tfvars": 'text = "loses"', "live/extra.tfvars": "extra = 1"}
    run = api.start_run(workspace, files, auto_apply=True)
    api.settle(run, "applied")
    assert outputs(server, workspace) == {"all": ["prod", 'not ${an} "expression"', {"Name": "test"}, 1, "near"]}
    log = api.log(run) + api.log(run, "apply")
    assert "\x1b[32m+" in log
    assert "does not declare them: unused" in log
    assert not re.search("oxisol apply|is ignored|only-for-now", log)
    wait_until(lambda: not list((server.data / "runs").iterdir()), "the run's folder to go")


def test_secrets_are_masked_in_logs(server: Server) -> None:
    api = server.api
    workspace = api.workspace()
    api.variable(workspace, "plain", 'hush-"quoted"', sensitive=True)
    api.variable(workspace, "nested", '{ a = ["hush-nested"] }', hcl=True, sensitive=True)
    api.variable(workspace, "KEY", "hush-line-one\nhush-line-two", "env", sensitive=True)
    text = """
        variable "plain" {}
        variable "nested" {}
        variable "declared" {
          sensitive = true
          default   = "hush-declared"
        }
        resource "terraform_data" "shown" { input = [var.plain, var.nested, nonsensitive(var.declared), "open"] }
    """ + shell('echo "$KEY"; grep default main.tf; env; echo done')
    run = api.start_run(workspace, {"main.tf": text}, auto_apply=True)
    api.settle(run, "applied")
    plan, applied = api.log(run), api.log(run, "apply")
    assert '"open"' in plan
    assert "KEY=(sensitive value)" in applied
    assert "hush" not in plan + applied


def test_a_log_past_its_limit_keeps_its_end(server: Server) -> None:
    api = server.api
    run = api.start_run(api.workspace(), {"main.tf": shell("yes $(printf %04000d 0) | head -9000")}, auto_apply=True)
    api.settle(run, "applied")
    url = api.attributes(f"applies/{run.replace('run', 'apply', 1)}")["log-read-url"]
    end = api.send("GET", f"{url}?offset={(32 << 20) - 100_000}&limit=1000000")[1].decode()
    assert "The log passed 32 MiB" in end
    assert "Apply complete!" in end


def test_a_run_reads_the_states_that_are_shared_with_it(server: Server) -> None:
    api = server.api
    apply(api, api.workspace("network", global_remote_state=True), 'output "id" { value = "vpc" }')
    reader = api.workspace()
    text = f"""
        data "terraform_remote_state" "network" {{
          backend = "remote"
          config = {{
            hostname     = "{server.host}"
            organization = "{ORGANIZATION}"
            workspaces   = {{ name = "network" }}
          }}
        }}
        output "id" {{ value = data.terraform_remote_state.network.outputs.id }}
    """
    apply(api, reader, text)
    assert outputs(server, reader) == {"id": "vpc"}

    api.workspace("private")
    run = api.start_run(reader, {"main.tf": text.replace('name = "network"', 'name = "private"')})
    api.settle(run, "errored")
    assert "does not share its state with the workspace main" in " ".join(api.log(run).split())


def test_a_module_outside_the_upload_points_to_the_working_directory(server: Server) -> None:
    api = server.api
    run = api.start_run(api.workspace(), {"main.tf": 'module "m" { source = "../../modules/m" }'})
    api.settle(run, "errored")
    assert "outside the uploaded folder" in " ".join(api.log(run).split())


@pytest.mark.parametrize(("name", "link"), [("../escaped", ""), ("main.tf", "../../../key")])
def test_an_archive_stays_in_its_folder(server: Server, name: str, link: str) -> None:
    packed, entry = io.BytesIO(), tarfile.TarInfo(name)
    entry.type, entry.linkname = (tarfile.SYMTYPE if link else tarfile.REGTYPE), link
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.addfile(entry)
    api = server.api
    run = api.start_run(api.workspace(), packed.getvalue())
    api.settle(run, "errored")
    assert "leads out of its folder" in api.log(run)


def test_state_encryption_is_refused(server: Server) -> None:
    run = server.api.start_run(server.api.workspace(), {"main.tf": "terraform {\n  encryption {}\n}\n"})
    server.api.settle(run, "errored")
    assert "State encryption in a remote run" in server.api.log(run)


def test_providers_are_shared_and_an_apply_keeps_its_plans_versions(stopped_server: Server, registry: Registry) -> None:
    registry.publish_provider(is_real=True)
    registry.write('output "name" { value = "old" }', "modules/acme/net/any/1.0.0/main.tf")
    with ExitStack() as published:
        host = published.enter_context(registry.running())
        stopped_server.environment |= registry.environment
        with stopped_server.running():
            api = stopped_server.api
            first, second, own = (api.workspace(name) for name in ["first", "second", "own"])
            text = f"""
                terraform {{
                  required_providers {{
                    null = {{ source = "{host}/acme/null" }}
                  }}
                }}
                module "net" {{ source = "{host}/acme/net/any" }}
                resource "null_resource" "it" {{}}
                output "name" {{ value = module.net.name }}
            """
            # A run's own provider by the same name is no one else's.
            stand_in = {f"terraform.d/plugins/{host}/acme/null/{VERSION}/{PLATFORM}/terraform-provider-null": "no"}
            api.settle(api.start_run(own, {"main.tf": text} | stand_in), "errored")
            cache = stopped_server.data / "cache"
            assert not list(cache.rglob("terraform-provider-*"))

            run = api.start_run(first, {"main.tf": text})
            api.settle(run, "planned")
            (schema,) = (cache / "schemas").iterdir()
            (executable,) = (cache / "packages").rglob("terraform-provider-*")
            stamps = [path.stat().st_ctime_ns for path in (schema, executable)]
            api.settle(api.start_run(second, {"main.tf": text}), "planned")

            # With nothing left to download, the apply can only have used what its plan did.
            published.close()
            api.call("POST", f"runs/{run}/actions/apply", {})
            api.settle(run, "applied")
            assert outputs(stopped_server, first) == {"name": "old"}
            assert [path.stat().st_ctime_ns for path in (schema, executable)] == stamps


@pytest.mark.parametrize("peer", [Engine.TERRAFORM, Engine.TOFU], ids=str)
def test_peers_draw_a_saved_plan_without_its_secrets(server: Server, project: Project, peer: Engine) -> None:
    api = server.api
    workspace = api.workspace()
    api.variable(workspace, "stored", "hush-stored", sensitive=True)

    def configuration(version: str) -> str:
        return f"""
            terraform {{
              cloud {{
                hostname     = "{server.host}"
                organization = "{ORGANIZATION}"
                workspaces {{ name = "main" }}
              }}
            }}
            variable "stored" {{}}
            resource "random_password" "same" {{ length = 12 }}
            resource "random_pet" "pet" {{ keepers = sensitive({{ hush-key = "hush-{version}" }}) }}
            resource "terraform_data" "it" {{ input = [var.stored, sensitive(["hush-{version}"]), "{version}"] }}
            output "secret" {{
              value     = "hush-{version}"
              sensitive = true
            }}
        """

    apply(api, workspace, configuration("one"))
    project.environment |= server.client_variables
    project.write(configuration("two"))
    project.run("init", by=peer)
    project.run("plan", "-out=saved", by=peer)
    shown = project.run("show", "-no-color", "saved", by=peer).words
    assert "~ keepers = (sensitive value) # forces replacement" in shown
    assert '"one" -> "two"' in shown or '- "one",' in shown
    assert "~ secret = (sensitive value)" in shown
    assert "Plan: 1 to add, 1 to change, 1 to destroy." in shown
    run = api.call("GET", f"workspaces/{workspace}/runs")[0]["id"]
    status, redacted = api.send("GET", f"plans/{run.replace('run', 'plan', 1)}/json-output-redacted")
    assert status == 200
    assert not re.findall(".{80}hush.{20}", redacted.decode())
