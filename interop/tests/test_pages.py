"""The workspace server's pages, in Chromium."""

import json
import re
from pathlib import Path

from playwright.sync_api import Browser, Page, expect

from harness.browser import PASSWORD, barriers, become_administrator, create, follow, photograph, submit, tab
from harness.workspaces import Api, Server

SECRET = "planted-secret-5f1c"
SHOP = "/app/acme/workspaces/shop"
NETWORK = """
    variable "region" { default = "us-east-1" }
    variable "password" { sensitive = true }
    variable "services" {
      default = { api = { replicas = 2, image = "api:1.4" }, mail = { replicas = 1, image = "mail:2.0" } }
    }
    resource "terraform_data" "database" { input = { region = var.region, password = var.password } }
    resource "terraform_data" "service" {
      for_each = var.services
      input    = each.value
    }
    output "login" { value = terraform_data.database.output.password }
    output "region" { value = var.region }
"""
LATER_SERVICES = '{ api = { replicas = 4, image = "api:1.5" }, search = { replicas = 1, image = "search:0.9" } }'


def applied_shop(api: Api) -> str:
    """A workspace whose next plan adds, changes and removes a service."""
    workspace = api.workspace("shop", description="The storefront and its services")
    api.variable(workspace, "password", SECRET, sensitive=True)
    api.settle(api.start_run(workspace, {"main.tf": NETWORK}, auto_apply=True, message="Set up the shop"), "applied")
    api.variable(workspace, "services", LATER_SERVICES, hcl=True)
    return workspace


def status_is(page: Page, words: str) -> None:
    expect(page.locator("#status .badge").first).to_have_text(words)


def test_a_run_is_read_confirmed_and_rolled_back(page: Page, server: Server) -> None:
    workspace = applied_shop(server.api)
    follow(page, "acme", "shop")
    create(page, "New run", "Start run", {"Why": "Scale the API"})
    status_is(page, "Needs confirmation")
    changes = page.locator("#plan details:visible")
    expect(changes).to_have_count(3)
    expect(page.locator("details.update .yellow").first).to_have_text("~")
    expect(page.get_by_label("Filter by state")).to_be_hidden()
    page.get_by_label("Filter by address").fill("MAIL")
    expect(changes).to_have_text([re.compile(r'service\["mail"\]\s+will be destroyed')])
    page.get_by_role("button", name="Collapse all").click()
    expect(changes.locator("pre")).to_be_hidden()
    submit(page, "Confirm and apply")
    expect(page.get_by_label("Filter by state")).to_have_text("3 done")
    follow(page, "Log")
    expect(page.locator("#apply")).to_contain_text("1 added, 1 changed, 1 destroyed")
    status_is(page, "Applied")
    expect(page.locator("#status")).to_contain_text("put the value of password into the state")
    assert SECRET not in page.content()

    follow(page, "Resources")
    expect(page.locator("details summary code")).to_have_count(3)
    expect(page.get_by_role("row", name="region")).to_contain_text("us-east-1")
    assert SECRET not in page.content()
    follow(page, "States")
    page.locator("tbody a").first.click()
    expect(page.locator("details.update")).to_contain_text('"api:1.4" -> "api:1.5"')
    follow(page, "States")
    page.locator("tbody th a").last.click()
    assert SECRET not in page.content()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    first = json.loads(Path(download.value.path()).read_text())
    submit(page, "Roll back to this version")
    restored = server.api.state(workspace)
    assert (restored["resources"], restored["serial"] > first["serial"]) == (first["resources"], True)


def test_a_run_is_discarded_and_another_canceled_while_its_log_grows(page: Page, server: Server) -> None:
    workspace = server.api.workspace("shop")
    waiting = """
        resource "terraform_data" "slow" {
          provisioner "local-exec" { command = "sleep 1; echo '<b>half' way; sleep 600" }
        }"""
    run = server.api.start_run(workspace, {"main.tf": waiting})
    # As command lines print it.
    page.goto(f"/app/acme/shop/runs/{run}")
    status_is(page, "Needs confirmation")
    submit(page, "Discard")
    status_is(page, "Discarded")

    run = server.api.start_run(workspace, {"main.tf": waiting})
    page.goto(f"{SHOP}/runs/{run}?tab=log")
    status_is(page, "Needs confirmation")
    # Someone else confirms it, and the page follows with no reload.
    server.api.call("POST", f"runs/{run}/actions/apply")
    expect(page.locator("#apply")).to_contain_text("<b>half way")
    status_is(page, "Applying")
    submit(page, "Cancel run")
    status_is(page, "Canceled")


def test_a_long_plan_arrives_whole(page: Page, server: Server) -> None:
    many = 'resource "terraform_data" "n" {\n count = 4000\n input = "é ${count.index}"\n}'
    run = server.api.start_run(server.api.workspace("shop"), {"main.tf": many}, plan_only=True)
    page.goto(f"{SHOP}/runs/{run}")
    expect(page.locator("#plan")).to_contain_text("4000 to add")
    expect(page.locator("details.create")).to_have_count(100)
    page.get_by_label("Filter by address").fill("[3999]")
    expect(page.locator("details.create")).to_have_text([re.compile("é 3999")])
    follow(page, "Log")
    expect(page.locator("#plan")).to_contain_text("4000 to add")
    assert len(server.api.log(run)) > 512 << 10
    assert (page.locator("#plan").text_content() or "").count("will be created") == 4000


def test_variables_are_edited_and_the_winner_is_shown(page: Page, server: Server) -> None:
    workspace = server.api.workspace("shop")
    page.goto(f"{SHOP}/variables")
    create(page, "New variable", "Add variable", {"Key": "tags", "Value": '{ "Name" = ', "HCL": True})
    expect(page.get_by_role("alert")).to_be_focused()
    expect(page.get_by_label("Value", exact=True)).to_have_value('{ "Name" = ')
    submit(page, "Add variable", {"Value": '{\n  "Name" = "test"\n}'})
    create(page, "New variable", "Add variable", {"Key": "region", "Value": "own"})
    create(page, "New variable", "Add variable", {"Key": "TF_VAR_region", "Value": "exported", "Category": "env"})
    create(page, "New variable", "Add variable", {"Key": "token", "Value": SECRET, "Sensitive": True})
    follow(page, "Edit token")
    assert SECRET not in page.content()
    submit(page, "Save variable", {"New value of token": "\n", "Description": "Kept"})

    follow(page, "acme", "Variable sets")
    create(page, "New variable set", "Create variable set", {"Name": "policy"})
    create(page, "New variable", "Add variable", {"Key": "region", "Value": "forced"})
    submit(page, "Apply to the workspace", {"Workspace": "shop"})
    submit(page, "Save", {"Priority": True})
    page.goto(f"{SHOP}/variables")
    sources = ['forced.*priority set "policy"', "own.*overridden: the workspace", "exported.*as TF_VAR_region"]
    rows = page.locator(".winners tbody tr")
    for index, source in enumerate(sources):
        expect(rows.nth(index)).to_have_text(re.compile(source, re.DOTALL))

    declared = "".join(f'variable "{name}" {{}}\n' for name in ["region", "tags", "token"])
    used = 'output "all" { value = [var.region, var.tags.Name, length(var.token)] }'
    server.api.settle(server.api.start_run(workspace, {"main.tf": f"{declared}{used}"}, auto_apply=True), "applied")
    submit(page, "Delete region")
    assert server.api.state(workspace)["outputs"]["all"]["value"] == ["forced", "test", len(SECRET)]
    expect(rows).to_have_count(4)


def test_a_team_gets_a_member_a_role_and_a_token(browser: Browser, page: Page, server: Server) -> None:
    server.api.workspace("hidden")
    follow(page, "Server")
    create(page, "New user", "Create user", {"Username": "kim"})
    invitation = page.locator("#revealed").inner_text()
    page.goto("/app/acme/teams")
    create(page, "New team", "Create team", {"Name": "developers"})
    submit(page, "Add member", {"Username": "kim"})
    submit(page, "Create token", {"What the token is for": "CI"})
    team = Api(server.url, server.certificate, page.locator("#revealed").inner_text())
    team_page = page.url
    follow(page, "Projects")
    create(page, "New project", "Create project", {"Name": "Retail"})
    submit(page, "Give the role", {"Role": "read"})
    follow(page, "Workspaces")
    create(page, "New workspace", "Create workspace", {"Name": "shop", "In the project": "Retail"})
    follow(page, "Settings")
    submit(page, "Save", {"Tags": "tier=web\npublic"})
    follow(page, "acme", "tier=web")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert [it["attributes"]["name"] for it in team.call("GET", "organizations/acme/workspaces")] == ["shop"]

    with tab(browser, server, has_scripts=False) as kim:
        kim.goto(invitation)
        submit(kim, "Set the password", {"Password": PASSWORD, "The password again": PASSWORD})
        follow(kim, "acme")
        expect(kim.locator("tbody th > a:first-child")).to_have_text(["shop"])
        follow(kim, "shop", "Variables")
        expect(kim.get_by_text("New variable")).to_have_count(0)

    page.goto(team_page)
    submit(page, "Revoke CI")
    assert team.send("GET", "organizations/acme/workspaces")[0] == 401
    follow(page, "Audit log")
    expect(page.locator("tbody tr").first).to_have_text(re.compile("token.delete.*CI.*ada", re.DOTALL))


def test_the_keyboard_alone_confirms_a_run(browser: Browser, server: Server) -> None:
    run = server.api.start_run(applied_shop(server.api), {"main.tf": NETWORK})
    server.api.settle(run, "planned")
    with tab(browser, server) as page:
        become_administrator(page, server)
        submit(page, "Sign out")
        page.goto(f"{SHOP}/runs/{run}")

        def press(words: str) -> None:
            for _ in range(40):
                page.keyboard.press("Tab")
                if page.evaluate("document.activeElement.textContent.trim()").startswith(words):
                    return page.keyboard.press("Enter")
            raise AssertionError(f"Tab never reaches {words}.")

        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        with page.expect_navigation(url=f"**/runs/{run}"):
            for text in ["ada", PASSWORD]:
                page.keyboard.press("Tab")
                page.keyboard.type(text)
            page.keyboard.press("Enter")
        press('terraform_data.service["api"]')
        expect(page.locator("details.update pre")).to_be_hidden()
        press("Confirm and apply")
        status_is(page, "Applied")


def test_every_page_is_accessible_in_light_and_dark_and_fits_a_phone(page: Page, server: Server) -> None:
    api, organization = server.api, "organizations/acme"
    workspace = applied_shop(api)
    project = api.create(f"{organization}/projects", {"name": "Retail"})
    team = api.create(f"{organization}/teams", {"name": "developers"})
    pool = api.create(f"{organization}/agent-pools", {"name": "office"})
    defaults = api.create(f"{organization}/varsets", {"name": "Company defaults", "global": True})
    api.variable(defaults, "region", "eu-west-1")
    api.variable(workspace, "region", "us-east-1")
    api.workspace("network")
    run = api.start_run(workspace, {"main.tf": NETWORK}, message="Scale the API, and replace mail with search")
    api.settle(run, "planned")
    state = api.call("GET", f"workspaces/{workspace}/current-state-version")["id"]

    lists = ["workspaces", "projects", "runs", "variable-sets", "teams", "pools", "audit", "settings"]
    items = [f"projects/{project}", f"teams/{team}", f"pools/{pool}", f"variable-sets/{defaults}", "workspaces/network"]
    inside = ["", "/runs", f"/runs/{run}", "/variables", "/resources", "/states", f"/states/{state}", "/settings"]
    inside += [f"/runs/{run}?tab=log", f"/runs/{run}?tab=variables"]
    paths = ["/app", "/app/settings/tokens", "/admin/users", "/admin/audit"]
    paths += [f"/app/acme/{path}" for path in lists + items] + [f"{SHOP}{path}" for path in inside]
    found = []
    for path in paths:
        response = page.goto(path)
        assert response
        assert response.ok, path
        assert "default-src 'none'" in response.headers["content-security-policy"]
        name = re.sub(r"-\w{16}$", "", path).strip("/").replace("/", "-")
        page.set_viewport_size({"width": 1100, "height": 1480})
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            photograph(page, f"{name}-{scheme}")
            found += [f"{path}, {scheme}: {barrier}" for barrier in barriers(page)]
        page.set_viewport_size({"width": 375, "height": 720})
        photograph(page, f"{name}-phone")
        found += [f"{path} is too wide"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
    assert found == []
