"""What GitHub and GitLab do to a client: pages, rate limits, sizes and outages. Real clients check the stand-ins."""

import time
from collections.abc import Iterator
from urllib.error import HTTPError

import github
import gitlab
import pytest
from pytfe import TFEClient, TFEConfig
from pytfe import models as m

from harness.forges import estate, stand_in
from harness.forges.estate import OTHER, Estate
from harness.forges.github import APP_ID, LONGEST_COMMENT, GitHub
from harness.forges.gitlab import GitLab
from harness.forges.stand_in import TOKEN, StandIn
from harness.servers import wait_until
from harness.workspaces import ADMIN_TOKEN, ORGANIZATION, Server

CHANGE = {"other/main.tf": OTHER + "# Changed\n"}


@pytest.fixture(params=[GitHub, GitLab])
def host(stopped_server: Server, request: pytest.FixtureRequest) -> Iterator[StandIn]:
    with stand_in.serve(request.param(estate.files(stopped_server))) as started:
        yield started


@pytest.fixture
def acme(stopped_server: Server, host: StandIn) -> Iterator[Estate]:
    with stopped_server.running("-poll-interval=1"):
        yield Estate(stopped_server, host)


def runs_of(acme: Estate) -> list[str]:
    return [run["attributes"]["status"] for run in acme.api.call("GET", f"organizations/{ORGANIZATION}/runs")]


def test_polling_alone_finds_a_pull_request_behind_a_page_of_others(acme: Estate, host: StandIn) -> None:
    host.refuses_hooks = True
    for _ in range(120):
        host.open("main", base="a-branch-that-nothing-follows")
    acme.add("other")
    sha = host.push("change", CHANGE)
    number = host.open("change")
    host.await_comment(number, host.await_status(sha).description)
    assert (host.webhooks(), runs_of(acme)) == ([], ["planned_and_finished"])
    # On GitHub, these cost none of the rate limit.
    host.log.clear()
    wait_until(lambda: sum(status == 304 for _, _, status in list(host.log)) > 8, "polls that find nothing new")
    assert {status for method, _, status in list(host.log) if method == "GET"} == {304}


def test_repeated_webhooks_start_one_run_and_a_forged_one_is_refused(acme: Estate, host: StandIn) -> None:
    acme.add("other")
    host.deliveries = 5
    sha = host.push("change", CHANGE)
    host.await_comment(host.open("change"), host.await_status(sha).description)
    host.announce()
    assert runs_of(acme) == ["planned_and_finished"]
    for headers in ({}, host.sign("another secret", b"{}")):
        with pytest.raises(HTTPError, match="401"):
            stand_in.deliver(host.webhooks()[0], b"{}", headers)


def test_an_outage_and_a_lost_answer_leave_one_comment(acme: Estate, host: StandIn) -> None:
    acme.add("other")
    host.is_down, host.loses_answer_to = True, "POST"
    sha = host.push("change", CHANGE)
    number = host.open("change")
    # On GitHub, the comment whose answer is lost is then on the second page.
    host.pulls[number].comments = dict.fromkeys(range(150), "Looks good.")
    wait_until(lambda: any(status == 503 for _, _, status in list(host.log)), "a refused request")
    host.is_down = False
    description = host.await_status(sha).description
    host.await_comment(number, description)
    wait_until(lambda: any(method in ("PATCH", "PUT") for method, _, _ in list(host.log)), "the repeat")
    host.await_comment(number, description)
    assert runs_of(acme) == ["planned_and_finished"]

    host.pulls[number].comments = {}
    host.await_comment(number, host.push("change", {"other/more.tf": ""})[:7])


def test_nothing_is_asked_while_the_rate_limit_lasts(acme: Estate, host: StandIn) -> None:
    acme.add("other")
    host.limited_until = time.time() + 5
    sha = host.push("change", CHANGE)
    number = host.open("change")
    for _ in range(10):
        host.announce()
    host.await_comment(number, host.await_status(sha).description)
    # A sync has two requests under way at once.
    assert sum(status in (403, 429) for _, _, status in host.log) <= 2


@pytest.mark.parametrize("host", [GitHub], indirect=True)
def test_a_huge_plan_fits_one_comment_with_its_destroys_first(acme: Estate, host: StandIn) -> None:
    many = (
        'resource "terraform_data" "%s" {\ncount = 600\ninput = "```\\n/merge\\n${format("%%0300d", count.index)}"\n}'
    )
    for name in ("other", "network"):
        acme.add(name, auto_apply=True, queue_all_runs=True)
    host.await_status(host.push("main", {"other/main.tf": many % "old"}), "apply")
    sha = host.push("change", {"other/main.tf": "", "network/more.tf": many % "new"})
    comment = host.await_comment(host.open("change"), host.await_status(sha).description)
    assert LONGEST_COMMENT / 2 < len(comment) < LONGEST_COMMENT
    assert comment.index("`terraform_data.old[0]` will be destroyed") < comment.index("terraform_data.new")
    assert not [line for line in comment.splitlines() if line.startswith("/")]


def test_githubs_usual_client_works_with_the_stand_in(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "*")
    with stand_in.serve(GitHub({"main.tf": ""}, is_app=True)) as host:
        base, proof = f"{host.url}/api/v3", github.Auth.AppAuth(APP_ID, host.client["private-key"])
        installation = github.GithubIntegration(base_url=base, auth=proof).get_repo_installation("acme", "infra")
        auth = proof.get_installation_auth(installation.id)
        client = github.Github(base_url=base, auth=auth, seconds_between_requests=0, seconds_between_writes=0)
        repository, main, sha = client.get_repo(host.identifier), host.branches["main"], host.push("change", {})
        numbers = [host.open("change") for _ in range(35)]
        host.tag("v1.0.0")
        assert [(pull.number, pull.head.sha) for pull in repository.get_pulls()] == [(it, sha) for it in numbers]
        assert repository.get_branch("main").commit.sha == repository.compare(main, sha).merge_base_commit.sha
        assert [(tag.name, tag.commit.sha) for tag in repository.get_tags()] == [("v1.0.0", main)]
        assert repository.get_archive_link("tarball", sha).startswith(host.downloads_url)
        repository.get_pull(1).create_issue_comment("First").edit("Second")
        assert [comment.body for comment in repository.get_pull(1).get_issue_comments()] == ["Second"]
        hook = repository.create_hook("web", {"url": "http://127.0.0.1/", "secret": "s"}, ["push", "pull_request"])
        hook.delete()
        assert host.webhooks() == []


def test_gitlabs_usual_client_works_with_the_stand_in(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "*")
    with stand_in.serve(GitLab({"main.tf": ""})) as host:
        project = gitlab.Gitlab(host.url, private_token=TOKEN).projects.get(host.identifier)
        main, sha = host.branches["main"], host.push("change", {})
        numbers = [host.open("change") for _ in range(25)]
        host.tag("v1.0.0")
        assert [it.iid for it in project.mergerequests.list(state="opened", get_all=True)] == numbers
        assert project.branches.get("main").commit["id"] == main
        assert project.repository_merge_base([main, sha]) == {"id": main}
        assert [(tag.name, tag.commit["id"]) for tag in project.tags.list()] == [("v1.0.0", main)]
        assert project.repository_archive(sha, format="tar.gz").startswith(b"\x1f\x8b")
        note = project.mergerequests.get(1).notes.create({"body": "First"})
        note.body = "Second"
        note.save()
        assert host.comments(1) == ["Second"]
        status = {"name": "it", "state": "failed", "description": "No.", "target_url": host.url}
        project.commits.get(sha, lazy=True).statuses.create(status)
        assert host.statuses[sha, "it"].state == "failure"
        project.hooks.create({"url": "http://127.0.0.1/", "token": "s", "merge_requests_events": True}).delete()
        assert host.webhooks() == []


@pytest.mark.parametrize("host", [GitHub], indirect=True)
def test_hashicorps_client_connects_a_workspace(server: Server, host: StandIn, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "*")
    tfe = TFEClient(TFEConfig(address=server.url, token=ADMIN_TOKEN, ca_bundle=str(server.certificate)))
    options = m.OAuthClientCreateOptions(
        service_provider=m.ServiceProviderType.GITHUB_EE,
        http_url=host.url,
        api_url=f"{host.url}/api/v3",
        oauth_token=TOKEN,
    )
    client = tfe.oauth_clients.create(ORGANIZATION, options)
    (token,) = tfe.oauth_tokens.list(ORGANIZATION)
    link = m.VCSRepoOptions(identifier=host.identifier, oauth_token_id=token.id, branch="main")
    workspace = tfe.workspaces.create(ORGANIZATION, m.WorkspaceCreateOptions(name="app", vcs_repo=link))
    assert (workspace.vcs_repo.identifier, workspace.vcs_repo.branch, len(host.webhooks())) == ("acme/infra", "main", 1)
    assert server.api.send("DELETE", f"oauth-clients/{client.id}")[0] == 409
    assert tfe.workspaces.remove_vcs_connection_by_id(workspace.id).vcs_repo is None
    tfe.oauth_clients.delete(client.id)
    wait_until(lambda: host.webhooks() == [], "the webhook's removal")
