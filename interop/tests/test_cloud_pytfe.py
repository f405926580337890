"""HashiCorp's Python client, which checks answers more strictly than the engines do."""

import hashlib
import io
import json

import pytest
from pytfe import TFEClient, TFEConfig
from pytfe import models as m
from pytfe.errors import TFEError

from harness.servers import wait_until
from harness.workspaces import ADMIN_TOKEN, ORGANIZATION, Server, archive


def connect(server: Server, token: str = ADMIN_TOKEN) -> TFEClient:
    return TFEClient(TFEConfig(address=server.url, token=token, ca_bundle=str(server.certificate)))


@pytest.fixture
def tfe(server: Server, monkeypatch: pytest.MonkeyPatch) -> TFEClient:
    monkeypatch.setenv("no_proxy", "*")
    return connect(server)


@pytest.fixture
def workspace(tfe: TFEClient) -> m.Workspace:
    return tfe.workspaces.create(ORGANIZATION, m.WorkspaceCreateOptions(name="main"))


def start_run(tfe: TFEClient, workspace: m.Workspace, text: str, **options: object) -> str:
    version = tfe.configuration_versions.create(
        workspace.id, m.ConfigurationVersionCreateOptions(auto_queue_runs=False)
    )
    tfe.configuration_versions.upload_tar_gzip(version.upload_url, io.BytesIO(archive({"main.tf": text})))
    assert tfe.configuration_versions.read(version.id).status == "uploaded"
    # It cannot encode the times of whole objects.
    related = {
        "workspace": m.Workspace(id=workspace.id),
        "configuration_version": m.ConfigurationVersion(id=version.id),
    }
    return tfe.runs.create(m.RunCreateOptions(**related, **options)).id


def test_organizations_projects_workspaces_and_tags(tfe: TFEClient) -> None:
    tfe.organizations.create(m.OrganizationCreateOptions(name="other", email="a@example.test"))
    assert [organization.name for organization in tfe.organizations.list()] == [ORGANIZATION, "other"]
    assert tfe.organizations.read_entitlements(ORGANIZATION).operations
    project = tfe.projects.create(ORGANIZATION, m.ProjectCreateOptions(name="Shop"))
    made = [
        tfe.workspaces.create(ORGANIZATION, m.WorkspaceCreateOptions(name=f"w{n}", project=project if n < 2 else None))
        for n in range(5)
    ]
    tfe.workspaces.add_tags(made[2].id, m.WorkspaceAddTagsOptions(tags=[m.Tag(name="web")]))
    bindings = [m.TagBinding(key="tier", value="gold")]
    list(tfe.workspaces.add_tag_bindings(made[3].id, m.WorkspaceAddTagBindingsOptions(tag_bindings=bindings)))

    def names(**filters: object) -> str:
        return " ".join(it.name for it in tfe.workspaces.list(ORGANIZATION, m.WorkspaceListOptions(**filters)))

    assert names(page_size=2) == "w0 w1 w2 w3 w4"
    assert [names(project_id=project.id), names(tags="web"), names(search="4")] == ["w0 w1", "w2", "w4"]
    assert names(tag_bindings=bindings) == "w3"
    assert [tag.name for tag in tfe.workspaces.list_tags(made[2].id)] == ["web"]
    tfe.workspaces.update_by_id(made[0].id, m.WorkspaceUpdateOptions(name="renamed", auto_apply=True))
    assert tfe.workspaces.read("renamed", organization=ORGANIZATION).auto_apply
    tfe.workspaces.safe_delete_by_id(made[1].id)
    assert names(project_id=project.id) == "renamed"
    assert {it.name for it in tfe.projects.list(ORGANIZATION)} == {"Default Project", "Shop"}


def test_variables_and_a_confirmed_run(tfe: TFEClient, server: Server, workspace: m.Workspace) -> None:
    def variable(key: str, value: str, **options: object) -> m.Variable:
        return tfe.variables.create(
            workspace.id, m.VariableCreateOptions(key=key, value=value, category="terraform", **options)
        )

    for key in "abc":
        variable(key, "workspace")
    secret = variable("secret", "hunter2-hunter2", sensitive=True)
    assert not tfe.variables.read(workspace.id, secret.id).value
    with pytest.raises(TFEError):
        variable("broken", "{", hcl=True)
    strong = tfe.variable_sets.create(
        ORGANIZATION, m.VariableSetCreateOptions(name="strong", global_=False, priority=True)
    )
    tfe.variable_set_variables.create(
        strong.id, m.VariableSetVariableCreateOptions(key="c", value="priority", category="terraform")
    )
    tfe.variable_sets.apply_to_workspaces(strong.id, m.VariableSetApplyToWorkspacesOptions(workspaces=[workspace]))
    assert [it.name for it in tfe.variable_sets.list_for_workspace(workspace.id)] == ["strong"]
    assert {it.key: it.value for it in tfe.variables.list_all(workspace.id)}["c"] == "priority"

    text = "".join(f'variable "{name}" {{}}\n' for name in ["a", "b", "c", "secret"])
    text += 'resource "terraform_data" "item" {}\noutput "all" { value = [var.a, var.b, var.c] }'
    given = [m.RunVariable(key=key, value='"run"') for key in "bc"]
    discarded, confirmed = (start_run(tfe, workspace, text, variables=given) for _ in range(2))
    server.api.settle(discarded, "planned")
    assert tfe.runs.read(confirmed).status == "pending"
    tfe.runs.discard(discarded)
    server.api.settle(confirmed, "planned")
    run = tfe.runs.read(confirmed)
    assert run.actions.is_confirmable
    assert tfe.plans.read(run.plan.id).resource_additions == 1
    assert tfe.plans.read_json_output(run.plan.id)["resource_changes"][0]["address"] == "terraform_data.item"
    tfe.runs.apply(confirmed, m.RunApplyOptions(comment="fine"))
    server.api.settle(confirmed, "applied")
    assert tfe.applies.read(run.apply.id).status == "finished"
    assert [it.status for it in tfe.runs.list(workspace.id)] == ["applied", "discarded"]
    assert list(tfe.run_events.list(confirmed))
    [output] = tfe.state_version_outputs.read_current(workspace.id)
    assert output.value == ["workspace", "run", "priority"]
    assert [it.address for it in tfe.workspace_resources.list(workspace.id)] == ["terraform_data.item"]


def test_a_run_is_canceled(tfe: TFEClient, server: Server, workspace: m.Workspace) -> None:
    text = 'resource "terraform_data" "slow" {\nprovisioner "local-exec" { command = "exec sleep 100" }\n}'
    run = start_run(tfe, workspace, text, auto_apply=True)
    wait_until(lambda: tfe.runs.read(run).status == "applying", "the apply")
    tfe.runs.cancel(run)
    server.api.settle(run, "canceled")


def test_states_are_locked_uploaded_and_rolled_back(tfe: TFEClient, workspace: m.Workspace) -> None:
    def upload(serial: int) -> m.StateVersion:
        outputs = {"serial": {"value": serial, "type": "number"}}
        text = json.dumps(
            {"version": 4, "serial": serial, "lineage": "l", "outputs": outputs, "resources": []}
        ).encode()
        options = m.StateVersionCreateOptions(serial=serial, md5=hashlib.md5(text).hexdigest(), lineage="l")
        return tfe.state_versions.upload(workspace.id, raw_state=text, options=options)

    with pytest.raises(TFEError):
        upload(1)
    assert tfe.workspaces.lock(workspace.id, m.WorkspaceLockOptions(reason="upload")).locked
    first, _ = upload(1), upload(2)
    assert json.loads(tfe.state_versions.download_current(workspace.id))["serial"] == 2
    tfe.state_versions.rollback(workspace.id, first.id)
    assert not tfe.workspaces.unlock(workspace.id).locked
    assert [output.value for output in tfe.state_version_outputs.read_current(workspace.id)] == [1]
    versions = tfe.state_versions.list(m.StateVersionListOptions(organization=ORGANIZATION, workspace="main"))
    assert [version.serial for version in versions] == [3, 2, 1]


def test_a_teams_token_has_the_teams_access(tfe: TFEClient, server: Server, workspace: m.Workspace) -> None:
    team = tfe.teams.create(ORGANIZATION, m.TeamCreateOptions(name="readers"))
    reader = connect(server, tfe.team_tokens.create(team.id).token)
    assert list(reader.workspaces.list(ORGANIZATION)) == []
    tfe.team_workspace_accesses.add(
        m.TeamWorkspaceAccessAddOptions(team_id=team.id, workspace_id=workspace.id, access="read")
    )
    assert not reader.workspaces.read_by_id(workspace.id).permissions.can_queue_run
    with pytest.raises(TFEError):
        reader.workspaces.lock(workspace.id, m.WorkspaceLockOptions(reason="mine"))
    tfe.team_tokens.delete(team.id)
    with pytest.raises(TFEError):
        reader.workspaces.read_by_id(workspace.id)
