"""Run triggers, notifications, drift detection and confirmation by a second person, with real runs."""

import hashlib
import hmac
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect
from pytfe import TFEClient, TFEConfig
from pytfe import models as m

import harness.receiver
from harness.browser import barriers, become_administrator, create, follow, photograph, submit, tab
from harness.receiver import ALLOWED, Receiver
from harness.runs import apply
from harness.servers import wait_until
from harness.workspaces import ADMIN_TOKEN, ON_BOTH_DATABASES, ORGANIZATION, Server, document

SHOP = "/app/acme/workspaces/shop"


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with harness.receiver.start() as started:
        yield started


@ON_BOTH_DATABASES
def test_an_apply_reaches_its_reader_and_a_webhook_across_a_crash(stopped_server: Server, receiver: Receiver) -> None:
    api = stopped_server.api
    reader = f"""
        data "terraform_remote_state" "network" {{
          backend = "remote"
          config = {{ hostname = "{stopped_server.host}", organization = "acme", workspaces = {{ name = "network" }} }}
        }}
        output "seen" {{ value = data.terraform_remote_state.network.outputs.block }}"""
    with stopped_server.running(ALLOWED):
        network = api.workspace("network", global_remote_state=True)
        app = api.workspace("app", auto_apply_run_trigger=True)
        apply(api, network, 'output "block" { value = "first" }')
        apply(api, app, reader)
        api.create(f"workspaces/{app}/run-triggers", sourceable=network)
        settings = {"name": "all", "url": receiver.url, "token": "key", "enabled": True, "triggers": ["run:completed"]}
        api.create(f"workspaces/{app}/notification-configurations", settings)
        receiver.is_down = True
        apply(api, network, 'output "block" { value = "second" }')
        triggered = f"workspaces/{app}/runs?filter[source]=tfe-run-trigger&filter[status]=applied"
        wait_until(lambda: bool(api.call("GET", triggered)), "the triggered run")
        assert api.state(app)["outputs"]["seen"]["value"] == "second"
        # Once the first attempt is noted, the kill cannot leave the errand with a replica that is gone.
        path = f"workspaces/{app}/notification-configurations"
        wait_until(
            lambda: "503" in str(api.call("GET", path)[0]["attributes"]["delivery-responses"][0]["code"]), "a 503"
        )

    receiver.is_down = False
    with stopped_server.running(ALLOWED):
        wait_until(lambda: len(receiver.requests) == 2, "the notification")
        assert receiver.payloads()[1]["run_id"] == api.call("GET", triggered)[0]["id"]
        for signature, body in receiver.requests:
            assert signature == hmac.new(b"key", body, hashlib.sha512).hexdigest()


def test_loopback_is_denied_unless_the_operator_allows_it(server: Server, receiver: Receiver) -> None:
    path = f"workspaces/{server.api.workspace()}/notification-configurations"
    for url in [receiver.url, receiver.url.replace("127.0.0.1", "localhost")]:
        status, text = server.api.send("POST", path, document({"name": "it", "url": url, "enabled": True}))
        assert (status, b"deny list" in text) == (400, True)
    assert receiver.requests == []


def test_drift_is_found_shown_and_told(
    stopped_server: Server, browser: Browser, receiver: Receiver, tmp_path: Path
) -> None:
    api, objects = stopped_server.api, tmp_path / "objects"
    objects.mkdir()
    text = f"""
        resource "local_file" "banner" {{
          filename = "{objects}/banner"
          content  = "Welcome"
        }}
        check "open" {{
          assert {{
            condition     = !fileexists("${{dirname(local_file.banner.filename)}}/closed")
            error_message = "The shop is closed."
          }}
        }}"""
    with stopped_server.running(ALLOWED, f"-run-writable={objects}"), tab(browser, stopped_server) as page:
        become_administrator(page, stopped_server)
        workspace = api.workspace("shop")
        apply(api, workspace, text)
        state = api.state(workspace)
        page.goto(f"{SHOP}/notifications")
        create(page, "New notification", "Create notification", {"Name": "Chat", "URL": receiver.url})
        expect(page.get_by_text("Delivered")).to_be_visible()
        assert receiver.url not in page.content()
        assert barriers(page) == []
        photograph(page, "notifications")

        follow(page, "Settings")
        submit(page, "Save", {"Check for drift regularly": True})
        follow(page, "Overview")
        expect(page.locator("#health")).to_contain_text("No drift")
        (objects / "banner").write_text("Gone fishing")
        (objects / "closed").touch()
        submit(page, "Check now")
        expect(page.locator("#health")).to_contain_text("1 drifted, 1 check failed")
        wait_until(lambda: len(receiver.requests) == 3, "the notifications")
        assert [it["text"] for it in receiver.payloads()[1:]] == [
            "Drift Detected in acme/shop",
            "Checks Failed in acme/shop",
        ]
        assert api.state(workspace) == state

        page.goto("/app/acme/workspaces")
        follow(page, "1 drifted, 1 check failed")
        expect(page.locator("#drift summary")).to_have_text(["local_file.banner has been deleted"])
        (objects / "closed").unlink()
        apply(api, workspace, text)
        page.goto(SHOP)
        expect(page.locator("#health")).to_contain_text("No drift")


def test_the_author_gets_no_button_and_the_settings_add_a_trigger(page: Page, server: Server) -> None:
    workspace = server.api.workspace("shop")
    server.api.workspace("network")
    apply(server.api, workspace, 'resource "terraform_data" "it" { input = timestamp() }')
    page.goto(f"{SHOP}/settings")
    submit(page, "Add the trigger", {"Source workspace": "network"})
    expect(page.get_by_role("button", name="Delete the trigger from network")).to_be_visible()
    submit(page, "Save", {"Someone other than a run's author must confirm it": True})
    assert barriers(page) == []
    follow(page, "Overview")
    create(page, "New run", "Start run", {})
    expect(page.locator("#wait")).to_contain_text("someone other than its author")
    expect(page.get_by_role("button", name="Discard")).to_be_visible()
    expect(page.get_by_role("button", name="Confirm and apply")).to_have_count(0)


def test_hashicorps_client_manages_them(
    stopped_server: Server, receiver: Receiver, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("no_proxy", "*")
    config = TFEConfig(address=stopped_server.url, token=ADMIN_TOKEN, ca_bundle=str(stopped_server.certificate))
    with stopped_server.running(ALLOWED):
        tfe = TFEClient(config)
        source = tfe.workspaces.create(ORGANIZATION, m.WorkspaceCreateOptions(name="source"))
        workspace = tfe.workspaces.create(ORGANIZATION, m.WorkspaceCreateOptions(name="app", assessments_enabled=True))
        assert workspace.assessments_enabled
        trigger = tfe.run_triggers.create(workspace.id, m.RunTriggerCreateOptions(sourceable=m.Workspace(id=source.id)))
        assert tfe.run_triggers.read(trigger.id).sourceable_name == "source"
        tfe.run_triggers.delete(trigger.id)

        options = m.NotificationConfigurationCreateOptions(
            destination_type=m.NotificationDestinationType.GENERIC,
            enabled=True,
            name="hook",
            url=receiver.url,
            triggers=[m.NotificationTriggerType.ERRORED],
        )
        notification = tfe.notification_configurations.create(workspace.id, options)
        assert tfe.notification_configurations.verify(notification.id).delivery_responses[0].code == "200"
        assert [it.url for it in tfe.notification_configurations.list(workspace.id)] == [receiver.url]
        tfe.notification_configurations.delete(notification.id)
