"""Pull requests and merges from end to end: on a real Gitea, and on stand-ins for GitHub and GitLab."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from harness.browser import barriers, create, follow, photograph, submit
from harness.forges import estate, stand_in
from harness.forges.common import Repository
from harness.forges.estate import Estate, network
from harness.forges.gitea import OWNER, Gitea, GiteaRepository
from harness.forges.github import GitHub
from harness.forges.gitlab import GitLab
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine
from harness.workspaces import ADMIN_TOKEN, ON_BOTH_DATABASES, Server, document

ON_EVERY_HOST = pytest.mark.parametrize("repository", ["gitea", "github", "github-app", "gitlab"], indirect=True)
ON_GITEA = pytest.mark.parametrize("repository", ["gitea"], indirect=True)
NEW_BLOCK = {"network/main.tf": network("10.1.0.0/16")}


@pytest.fixture
def repository(stopped_server: Server, request: pytest.FixtureRequest) -> Iterator[Repository]:
    """On the stand-in for GitHub, unless the test names a host."""
    files, host = estate.files(stopped_server), getattr(request, "param", "github")
    if host == "gitea":
        yield GiteaRepository(request.getfixturevalue("gitea"), files)
    else:
        with stand_in.serve(GitLab(files) if host == "gitlab" else GitHub(files, host == "github-app")) as started:
            yield started


@pytest.fixture
def acme(stopped_server: Server, repository: Repository, tmp_path: Path) -> Iterator[Estate]:
    """It never polls, so only the webhook can tell it of a commit."""
    with stopped_server.running("-poll-interval=86400", f"-run-writable={tmp_path}"):
        yield Estate(stopped_server, repository)


@ON_EVERY_HOST
@ON_BOTH_DATABASES
def test_a_pull_request_is_planned_downstream_and_its_merge_is_applied_in_order(acme: Estate) -> None:
    api, repository = acme.api, acme.repository
    acme.apply_all()
    assert [url.startswith(f"{acme.server.url}/api/webhooks/") for url in repository.webhooks()] == [True]
    sha = repository.push("block", NEW_BLOCK)
    number = repository.open("block")

    status = repository.await_status(sha)
    assert (status.state, status.description) == ("success", "2 to add, 0 to change, 2 to destroy, in 2 workspaces.")
    plans = acme.runs(status.revision)
    assert [(name, run["plan-only"]) for name, run in plans.items()] == [("network", True), ("app", True)]
    comment = repository.await_comment(number, status.description)
    losses, _, rest = comment.partition("| Workspace |")
    assert "`app`: `terraform_data.server` will be replaced" in losses
    assert "(known after apply)" in rest

    sha = repository.push("block", {"other/main.tf": ""})
    assert repository.await_status(sha).state == "success"
    assert "`terraform_data.other` will be destroyed" in repository.await_comment(number, "3 to destroy")

    merge = repository.merge(number)
    status = repository.await_status(merge, "apply")
    assert (status.state, status.description) == ("success", "2 added, 0 changed, 3 destroyed, in 3 workspaces.")
    times = {name: run["status-timestamps"] for name, run in acme.runs(status.revision).items()}
    assert times["network"]["applied-at"] <= times["app"]["planning-at"]
    assert api.state(acme.ids["app"])["outputs"] == api.state(acme.ids["network"])["outputs"]
    wait_until(lambda: repository.await_comment(number, status.description).count("As reviewed") == 3, "the comparison")

    for workspace in acme.ids.values():
        api.call("PATCH", f"workspaces/{workspace}", document({"vcs-repo": None}))
    wait_until(lambda: repository.webhooks() == [], "the webhook's removal")


def test_the_affected_workspaces_are_worked_out_unless_patterns_name_them(acme: Estate) -> None:
    acme.apply_all()
    api, repository = acme.api, acme.repository
    assert acme.affected_by("docs", {"README.md": "New.", "other/NOTES.md": "Nothing reads this."}) == []
    assert repository.comments(1) == []
    assert acme.affected_by("module", {"modules/naming/extra.tf": ""}) == ["network", "app"]

    # What `main` has gained since the branch began is not the pull request's change.
    sha = repository.push("stale", {"other/extra.tf": ""})
    repository.await_status(repository.push("main", {"network/extra.tf": ""}), "apply")
    repository.open("stale")
    assert list(acme.runs(repository.await_status(sha).revision)) == ["other"]

    # A workspace's variables tell which state it reads, and its flags which files.
    api.variable(acme.ids["app"], "upstream", "other")
    api.variable(acme.ids["network"], "TF_CLI_ARGS_plan", "-var-file=../common.tfvars", "env")
    assert acme.affected_by("values", {"common.tfvars": ""}) == ["network"]
    assert acme.affected_by("read", {"other/more.tf": ""}) == ["other", "app"]

    api.call("PATCH", f"workspaces/{acme.ids['network']}", document({"trigger-patterns": ["/**/*.md"]}))
    api.call("PATCH", f"workspaces/{acme.ids['app']}", document({"speculative-enabled": False}))
    assert acme.affected_by("pattern", {"README.md": "Newer.", "app/more.tf": ""}) == ["network"]
    assert acme.affected_by("unmatched", NEW_BLOCK) == []
    api.call("PATCH", f"workspaces/{acme.ids['other']}", document({"trigger-prefixes": ["/scripts"]}))
    assert acme.affected_by("prefix", {"scripts/run": ""}) == ["other"]


@ON_GITEA
def test_a_branch_that_took_in_main_is_compared_with_the_newest_common_commit(acme: Estate) -> None:
    acme.apply_all()
    repository = acme.repository
    assert isinstance(repository, GiteaRepository)
    repository.push("long", {"other/one.tf": ""})
    repository.await_status(repository.push("main", {"network/extra.tf": ""}), "apply")
    repository.git("checkout", "long")
    repository.git("merge", "main", "--message=Take in main")
    assert acme.affected_by("long", {"other/two.tf": ""}) == ["other"]


def test_planned_outputs_pass_only_where_the_state_is_shared_and_no_secret_is_shown(acme: Estate) -> None:
    acme.apply_all()
    api, repository = acme.api, acme.repository
    api.variable(acme.ids["network"], "password", "hunter2-of-network", sensitive=True)
    leak = 'variable "password" {}\noutput "vpc_id" { value = "id-${var.password}" }\n'
    shown = 'resource "terraform_data" "marked" { input = sensitive("hunter3-in-the-code") }\n'
    sha = repository.push("leak", {"network/main.tf": leak + shown})
    number = repository.open("leak")
    comment = repository.await_comment(number, repository.await_status(sha).description)
    assert "`app`: `terraform_data.server` will be replaced" in comment
    assert "hunter" not in comment

    api.call("PATCH", f"workspaces/{acme.ids['network']}", document({"global-remote-state": False}))
    status = repository.await_status(repository.push("leak", {"README.md": ""}))
    assert (status.state, acme.runs(status.revision)["app"]["status"]) == ("failure", "errored")
    assert "does not share its state" in repository.await_comment(number, status.description)

    api.call("PATCH", f"workspaces/{acme.ids['network']}", document({"global-remote-state": True}))
    api.call("POST", f"vcs-revisions/{status.revision}/actions/retry")
    repository.await_comment(number, "to destroy, in 2 workspaces")


def test_a_newer_push_cancels_the_older_plans(acme: Estate) -> None:
    acme.apply_all()
    repository, api = acme.repository, acme.api
    pool = api.create("organizations/acme/agent-pools", {"name": "empty"})
    settings = f"workspaces/{acme.ids['network']}"
    api.call("PATCH", settings, document({"execution-mode": "agent", "agent-pool-id": pool}))
    older = repository.push("block", NEW_BLOCK)
    number = repository.open("block")
    revision = repository.await_status(older, waiting="Planning 2 workspaces").revision
    waiting = api.attributes(f"runs/{acme.runs(revision)['app']['id']}")["waiting-for"]
    assert waiting == "It waits for the run of the same commit in network, which it reads."

    api.call("PATCH", settings, document({"execution-mode": "remote"}))
    assert repository.await_status(repository.push("block", {"README.md": ""})).state == "success"
    assert repository.await_status(older).state == "failure"
    wait_until(lambda: {it["status"] for it in acme.runs(revision).values()} <= {"canceled", "discarded"}, "the end")
    assert older[:7] not in repository.await_comment(number, "2 to destroy")


def test_a_merge_says_what_was_not_reviewed_and_stops_behind_a_failure(acme: Estate, tmp_path: Path) -> None:
    acme.apply_all()
    api, repository = acme.api, acme.repository
    api.variable(acme.ids["network"], "size", "1")
    gated = f"""
        variable "size" {{}}
        resource "terraform_data" "gate" {{
          input = var.size
          provisioner "local-exec" {{ command = "test -e {tmp_path}/open" }}
        }}"""
    sha = repository.push("gate", {"network/gate.tf": gated})
    number = repository.open("gate")
    assert repository.await_status(sha).state == "success"
    (size,) = api.call("GET", f"workspaces/{acme.ids['network']}/vars")
    api.call("PATCH", f"workspaces/{acme.ids['network']}/vars/{size['id']}", document({"value": "2"}))

    merge = repository.merge(number)
    status = repository.await_status(merge, "apply")
    assert [run["status"] for run in acme.runs(status.revision).values()] == ["errored", "discarded"]
    repository.await_comment(number, "`network`: `terraform_data.gate` gets other values than in the reviewed plan.")
    repository.await_comment(number, "Skipped, since `network` did not succeed")

    (tmp_path / "open").touch()
    api.call("POST", f"vcs-revisions/{status.revision}/actions/retry")
    repository.await_status(merge, "apply", waiting="in 2 workspaces")
    assert [run["status"] for run in acme.runs(status.revision).values()] == ["applied", "planned_and_finished"]


def test_no_commit_overtakes_an_earlier_one_and_a_doubtful_one_waits_for_a_person(acme: Estate) -> None:
    acme.apply_all()
    api, repository = acme.api, acme.repository
    assert isinstance(repository, GitHub)
    api.call("PATCH", f"workspaces/{acme.ids['network']}", document({"auto-apply": False}))
    first = repository.push("main", NEW_BLOCK)
    earlier = acme.runs(repository.await_status(first, "apply", waiting="A confirmation").revision)
    second = repository.push("main", {"app/more.tf": estate.OTHER})
    later = acme.runs(repository.await_status(second, "apply", waiting="Planning and applying").revision)
    assert earlier["app"]["id"] in api.attributes(f"runs/{later['app']['id']}")["waiting-for"]
    api.call("POST", f"runs/{earlier['network']['id']}/actions/apply")
    assert repository.await_status(second, "apply").description.startswith("1 added, 0 changed, 0 destroyed")

    # A replica of the host that lags would look the same.
    repository.await_status(first, "apply")
    repository.branches["main"] = first
    repository.announce()
    undone = acme.runs(repository.await_status(first, "apply", waiting="A confirmation").revision)
    assert (list(undone), undone["app"]["status"]) == (["app"], "planned")

    # The state of a new workspace may not be there yet.
    acme.add("fresh", auto_apply=True)
    sha = repository.push("main", {"fresh/main.tf": estate.OTHER})
    assert list(acme.runs(repository.await_status(sha, "apply", waiting="A confirmation").revision)) == ["fresh"]


@ON_EVERY_HOST
def test_a_fork_runs_nothing_until_its_commit_is_allowed(acme: Estate) -> None:
    api, repository, workspace = acme.api, acme.repository, acme.add("other")
    number, sha = repository.open_from_fork({"other/main.tf": estate.OTHER + "# Changed\n"})
    status = repository.await_status(sha, waiting="must allow")
    assert status.url in repository.await_comment(number, "comes from a fork")
    assert api.call("GET", f"workspaces/{workspace}/runs") == []
    api.call("POST", f"vcs-revisions/{status.revision}/actions/allow")
    assert repository.await_status(sha).description.startswith("1 to add")

    if isinstance(repository, GiteaRepository):
        later = [repository.push_to_fork({"other/more.tf": ""}), repository.open_without_fork({"other/more.tf": ""})]
    else:
        later = [repository.push("forked", {"other/more.tf": ""})]
    for sha in later:
        repository.await_status(sha, waiting="must allow")
    assert len(api.call("GET", f"workspaces/{workspace}/runs")) == 1
    assert api.send("POST", f"vcs-revisions/{status.revision}/actions/allow")[0] == 409


@ON_EVERY_HOST
def test_tags_become_versions_that_terraform_installs(acme: Estate, project: Project) -> None:
    api, repository = acme.api, acme.repository
    for tag in ("v1.0.0", "v1", "other/v9.0.0"):
        repository.tag(tag)
    source = acme.link | {"source-directory": "modules/naming"}
    api.create("organizations/acme/registry-modules/vcs", {"vcs-repo": source, "name": "naming", "provider": "null"})
    repository.push("main", {"modules/naming/main.tf": "not valid {"})
    repository.tag("v1.1.0")
    repository.push("main", {"modules/naming/main.tf": estate.NAMING.replace("acme", "newer")})
    repository.tag("v1.2.0")

    def versions() -> list[str]:
        module = api.attributes("organizations/acme/registry-modules/private/acme/naming/null")
        return [version["version"] for version in module["version-statuses"]]

    wait_until(lambda: len(versions()) == 2, "the versions")
    assert versions() == ["1.2.0", "1.0.0"]
    # A registry's name needs a dot.
    host = f"127.0.0.1:{acme.server.port}"
    project.environment[f"TF_TOKEN_{host}"] = ADMIN_TOKEN
    project.write(f"""
        module "naming" {{
          source  = "{host}/acme/naming/null"
          version = "~> 1.0"
          name    = "app"
        }}
        output "name" {{ value = module.naming.full }}""")
    project.run("init", by=Engine.TERRAFORM)
    assert "newer-app" in project.run("plan", by=Engine.TERRAFORM).output


def test_a_team_gets_from_an_empty_server_to_a_merge_in_the_browser(page: Page, server: Server, gitea: Gitea) -> None:
    repository = GiteaRepository(gitea, estate.files(server))
    page.goto("/app/acme/version-control")
    fields: dict[str, str | bool] = {"Host": "gitea", "URL": gitea.url, "Access token": gitea.tokens[OWNER]}
    create(page, "New connection", "Create connection", fields)
    assert gitea.tokens[OWNER] not in page.content()
    follow(page, "Create workspaces from a repository")
    submit(page, "Find the root modules", {"Repository": "kim/missing"})
    expect(page.get_by_role("alert")).to_contain_text("kim/missing cannot be read")
    submit(page, "Find the root modules", {"Repository": repository.identifier})
    expect(page.locator("tbody th label")).to_have_text(["network", "app", "other"])
    assert barriers(page) == []
    photograph(page, "roots")
    submit(page, "Create the workspaces", {"other": False, "Name for app": "shop"})
    expect(page.locator("tbody a")).to_have_text(["network", "shop"])

    number, sha = repository.open_from_fork(NEW_BLOCK)
    page.goto(repository.await_status(sha, waiting="must allow").url)
    photograph(page, "fork")
    submit(page, "Allow this commit")
    expect(page.locator("#verdict")).to_have_text("2 to add, 0 to change, 0 to destroy, in 2 workspaces.")
    assert barriers(page) == []
    photograph(page, "commit")

    commit = repository.await_status(repository.merge(number), "apply", waiting="A confirmation").url
    for workspace in ("network", "shop"):
        page.goto(commit)
        follow(page, workspace)
        expect(page.locator("#comparison")).to_have_text("The plan is the one that was reviewed.")
        photograph(page, "merge")
        submit(page, "Confirm and apply")
    follow(page, "its other runs")
    expect(page.locator("#verdict")).to_contain_text("2 added")
    follow(page, repository.identifier)
    expect(page.locator("tbody tr")).to_have_count(3)
    assert barriers(page) == []
    photograph(page, "repository")

    follow(page, "Version control")
    assert barriers(page) == []
    photograph(page, "version-control")
    page.goto("/app/acme/workspaces/shop/settings")
    submit(page, "Update the repository", {"Branch": "missing"})
    expect(page.get_by_role("alert")).to_contain_text("The branch missing cannot be read")
    submit(page, "Disconnect")
    submit(page, "Connect", {"Repository": repository.identifier, "Trigger patterns": "/app/**\n/docs/*"})
    assert barriers(page) == []
    settings = server.api.attributes("organizations/acme/workspaces/shop")
    assert (settings["vcs-repo"]["identifier"], settings["trigger-patterns"]) == (
        repository.identifier,
        ["/app/**", "/docs/*"],
    )

    repository.tag("v1.0.0")
    page.goto("/app/acme/registry/modules")
    fields = {"Repository": repository.identifier, "Name": "naming", "Provider": "null", "Folder": "modules/naming"}
    create(page, "New module", "Publish module", fields)
    wait_until(lambda: bool(page.reload()) and "the tag v1.0.0" in page.content(), "the version")
