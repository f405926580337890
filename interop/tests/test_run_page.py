"""A run's page in Chromium, drawn from what real runs deliver."""

import re

from playwright.sync_api import Browser, Page, expect

from harness.browser import barriers, become_administrator, follow, photograph, submit, tab
from harness.workspaces import Server, document

SHOP = "/app/acme/workspaces/shop"
SERVICES = """
    variable "image" {}
    resource "terraform_data" "worker" {
      count = 12
      input = { image = var.image, queue = "orders-${count.index}" }
    }
"""
BEFORE = """
    resource "terraform_data" "database" { triggers_replace = "postgres-16" }
    resource "terraform_data" "mail" {}
    resource "local_file" "banner" {
      filename = "banner.txt"
      content  = "Welcome"
    }
    module "services" {
      source = "./services"
      image  = "shop:1.4"
    }
"""
AFTER = """
    resource "terraform_data" "database" { triggers_replace = "postgres-17" }
    resource "local_file" "banner" {
      filename = "banner.txt"
      content  = "Welcome"
    }
    resource "tls_private_key" "shop" { algorithm = "ED25519" }
    resource "tls_cert_request" "shop" {
      private_key_pem = tls_private_key.shop.private_key_pem
      subject { common_name = "shop.example.com" }
    }
    module "services" {
      source = "./services"
      image  = "shop:1.5"
    }
    check "backups" {
      assert {
        condition     = terraform_data.database.triggers_replace == "postgres-16"
        error_message = "The backups were tested only with PostgreSQL 16."
      }
    }
"""


def test_a_plan_opens_with_what_a_reviewer_needs(page: Page, server: Server) -> None:
    api = server.api
    workspace = api.workspace("shop")
    module = {"services/main.tf": SERVICES}
    api.settle(api.start_run(workspace, {"main.tf": BEFORE} | module, auto_apply=True), "applied")
    message = "Upgrade the database, and retire mail\nThe maintenance window is on Sunday."
    run = api.start_run(workspace, {"main.tf": AFTER} | module, message=message)
    page.goto(f"{SHOP}/runs/{run}")

    expect(page.locator("#checks")).to_contain_text("check.backups The backups were tested only")
    expect(page.locator("#problems")).to_contain_text("Warning: Check block assertion failed")
    losses = ["terraform_data.mail .*not in configuration", "terraform_data.database .*because of triggers_replace"]
    expect(page.locator("#losses summary")).to_have_text([re.compile(words) for words in losses])
    headings = ["Destroys and replacements", "In the root module", "In module.services"]
    expect(page.locator("#plan h3")).to_have_text(headings)
    # The file went with the first run's folder.
    expect(page.locator("#drift summary")).to_have_text(["local_file.banner has been deleted"])
    expect(page.locator("#plan details", has_text="tls_cert_request.shop")).to_contain_text("shop.example.com")
    expect(page.get_by_role("button", name="Confirm and apply")).to_be_visible()
    page.set_viewport_size({"width": 1100, "height": 1480})
    page.locator("#losses summary").last.click()
    photograph(page, "run")
    assert barriers(page) == []

    follow(page, "Show all of module.services.terraform_data.worker")
    expect(page.locator("#plan details")).to_have_count(12)
    follow(page, "Show all changes", "1 to replace")
    expect(page.locator("#plan summary code")).to_have_text(["terraform_data.database"])


def test_an_apply_shows_what_runs_and_then_what_failed_and_never_started(page: Page, server: Server) -> None:
    steps = """
        resource "terraform_data" "first" {}
        resource "terraform_data" "broken" {
          input = terraform_data.first.id
          provisioner "local-exec" { command = "exit 3" }
        }
        resource "terraform_data" "after" { input = terraform_data.broken.id }
        resource "terraform_data" "slow" {
          provisioner "local-exec" { command = "sleep 600" }
        }"""
    run = server.api.start_run(server.api.workspace("shop"), {"main.tf": steps})
    page.goto(f"{SHOP}/runs/{run}")
    submit(page, "Confirm and apply")
    states = page.get_by_label("Filter by state").get_by_role("link")
    expect(states).to_have_text(["1 failed", "1 in progress", "1 waiting", "1 done"])
    slow = page.locator("#focus details", has_text="terraform_data.slow")
    slow.locator("summary").click()
    # Its time goes on, and it stays open meanwhile.
    expect(slow.locator(".state")).not_to_have_text(slow.locator(".state").inner_text())
    expect(slow.locator("pre")).to_be_visible()

    server.api.call("POST", f"runs/{run}/actions/cancel")
    expect(states).to_contain_text(["1 never started", "1 done"])
    expect(page.locator("#problems .bad", has_text="terraform_data.broken")).to_contain_text("exit status: 3")
    page.set_viewport_size({"width": 1100, "height": 1480})
    photograph(page, "run-failed")
    assert barriers(page) == []
    follow(page, "1 never started")
    expect(page.locator(".block summary code")).to_have_text(["terraform_data.after"])


def test_an_error_names_the_variable_that_causes_it(page: Page, server: Server) -> None:
    api = server.api
    workspace = api.workspace("shop")
    api.variable(workspace, "tags", '{ Name = "shop" }')
    api.variable(workspace, "region", "eu-west-1", category="env")
    for configuration, words in [
        ('variable "tags" { type = map(string) }', "turn on HCL"),
        ('variable "tags" {}\noutput "name" { value = var.tags.Name }', "turn on HCL"),
        ('variable "region" {}', "has the category `env`, so it does not set var.region"),
        ("not a configuration", "main.tf:1"),
    ]:
        run = api.start_run(workspace, {"main.tf": configuration})
        api.settle(run, "errored")
        page.goto(f"{SHOP}/runs/{run}")
        expect(page.locator("#problems .problem", has_text=words).first).to_be_visible()


def test_a_replaced_secret_is_on_no_page_and_in_no_log(page: Page, server: Server) -> None:
    api = server.api
    workspace = api.workspace("shop")
    configuration = """
        variable "key" {}
        variable "name" {}
        variable "pin" {}
        resource "terraform_data" "a" { input = [var.key, var.pin] }
        resource "terraform_data" "b" { for_each = toset([var.name]) }
        output "name" { value = var.name }"""

    def values(age: str, pin: str) -> dict[str, str]:
        return {"key": f"-----BEGIN-----\n{age}-planted-line\n-----END-----\n", "name": f"{age}-planted", "pin": pin}

    old = values("old", "48151623")
    ids = {key: api.variable(workspace, key, old[key], sensitive=True, hcl=key == "pin") for key in old}
    runs = [api.start_run(workspace, {"main.tf": configuration}, auto_apply=True)]
    api.settle(runs[0], "applied")
    for key, value in values("new", "48151699").items():
        api.call("PATCH", f"workspaces/{workspace}/vars/{ids[key]}", document({"value": value}))
    runs.append(api.start_run(workspace, {"main.tf": configuration}, auto_apply=True))
    api.settle(runs[1], "applied")

    paths = ["/resources", f"/states/{api.call('GET', f'workspaces/{workspace}/current-state-version')['id']}"]
    paths += [f"/runs/{run}{query}" for run in runs for query in ["", "?tab=log", "?tab=variables"]]
    shown = [
        api.send("GET", f"plans/{run}/{it}")[1].decode() for run in runs for it in ["messages", "json-output-redacted"]
    ]
    for path in paths:
        page.goto(f"{SHOP}{path}")
        shown.append(page.content())
    assert [text for text in shown if "planted" in text or "481516" in text] == []
    page.goto(f"{SHOP}/runs/{runs[1]}")
    expect(page.get_by_label("Filter by action").get_by_role("link")).to_have_count(3)


def test_an_open_page_says_when_the_server_or_the_session_is_gone(browser: Browser, stopped_server: Server) -> None:
    server = stopped_server
    with tab(browser, server) as page:
        with server.running():
            become_administrator(page, server)
            run = server.api.start_run(server.api.workspace("shop"), {"main.tf": 'resource "terraform_data" "a" {}'})
            server.api.settle(run, "planned")
            page.goto(f"{SHOP}/runs/{run}")
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        with server.running():
            expect(page.get_by_role("alert")).to_have_count(0)
            page.context.clear_cookies()
            expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
            follow(page, "Sign in again")
            expect(page.get_by_role("button", name="Sign in", exact=True)).to_be_visible()
