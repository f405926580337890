"""The server as a whole, through its API."""

from harness.workspaces import ON_BOTH_DATABASES, Server

GREETING = {
    "main.tf": """
        variable "name" {}
        resource "terraform_data" "greeting" { input = "hello ${var.name}" }
        output "greeting" { value = terraform_data.greeting.output }
    """
}


@ON_BOTH_DATABASES
def test_a_run_is_planned_confirmed_and_applied(server: Server) -> None:
    api = server.api
    workspace = api.workspace()
    api.variable(workspace, "name", "world")
    run = api.start_run(workspace, GREETING)
    api.settle(run, "planned")
    assert "1 to add" in api.log(run)
    api.call("POST", f"runs/{run}/actions/apply")
    api.settle(run, "applied")
    assert api.state(workspace)["outputs"]["greeting"]["value"] == "hello world"
