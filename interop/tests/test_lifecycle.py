"""The language and the lifecycle on real providers, step by step beside Terraform."""

from harness.comparison import Comparison

CREATE, UPDATE, DELETE = ["create"], ["update"], ["delete"]
REPLACE, REPLACE_CREATING_FIRST = ["delete", "create"], ["create", "delete"]


def test_files_follow_a_map_and_drift_is_repaired(terraform: Comparison) -> None:
    terraform.write("%{ for port in ports ~}\nlisten ${name}:${port}\n%{ endfor ~}\n", "site.tftpl")
    terraform.write("""
        variable "sites" {
          type    = map(object({ ports = optional(set(number), [80]) }))
          default = { shop = { ports = [443, 80] }, blog = {} }
        }
        resource "local_file" "site" {
          for_each = var.sites
          filename = "out/${each.key}.conf"
          content  = templatefile("site.tftpl", { name = each.key, ports = each.value.ports })
        }
        output "digests" { value = { for name, file in local_file.site : name => file.content_sha1 } }""")
    terraform.apply()
    assert terraform.oxisol.read("out/shop.conf") == "listen shop:80\nlisten shop:443\n"
    terraform.write("edited by hand", "out/blog.conf")
    assert terraform.apply() == {'local_file.site["blog"]': CREATE}
    assert terraform.apply("-var=sites={shop={},wiki={}}") == {
        'local_file.site["blog"]': DELETE,
        'local_file.site["shop"]': REPLACE,
        'local_file.site["wiki"]': CREATE,
    }
    terraform.destroy()


def test_secrets_rotate_with_their_keepers(terraform: Comparison) -> None:
    terraform.write("""
        variable "epoch" { default = 1 }
        resource "random_password" "database" {
          length  = 20
          keepers = { epoch = var.epoch }
        }
        resource "random_pet" "name" { count = 2 }
        resource "local_sensitive_file" "settings" {
          filename = "settings.json"
          content  = jsonencode({ users = random_pet.name[*].id, password = random_password.database.result })
        }
        output "password" {
          value     = random_password.database.result
          sensitive = true
        }""")
    terraform.apply(random=True)
    changed = terraform.apply("-var=epoch=2", random=True)
    assert changed == {"random_password.database": REPLACE, "local_sensitive_file.settings": REPLACE}
    terraform.destroy()


def test_a_certificate_with_nested_and_dynamic_blocks(terraform: Comparison) -> None:
    terraform.write("""
        variable "subjects" {
          type    = list(string)
          default = ["one.test"]
        }
        resource "tls_private_key" "key" { algorithm = "ED25519" }
        resource "tls_self_signed_cert" "site" {
          private_key_pem       = tls_private_key.key.private_key_pem
          validity_period_hours = 24
          allowed_uses          = ["server_auth"]
          dynamic "subject" {
            for_each = var.subjects
            content { common_name = subject.value }
          }
        }
        data "tls_public_key" "key" { private_key_pem = tls_private_key.key.private_key_pem }
        output "fingerprint" { value = data.tls_public_key.key.public_key_fingerprint_md5 }""")
    assert terraform.apply(random=True)["data.tls_public_key.key"] == ["read"]
    assert terraform.apply("-var=subjects=[]", random=True) == {"tls_self_signed_cert.site": REPLACE}
    terraform.destroy()


def test_create_before_destroy_spreads_to_dependencies(terraform: Comparison) -> None:
    terraform.write("""
        variable "release" { default = "a" }
        resource "terraform_data" "image" {
          triggers_replace = var.release
          provisioner "local-exec" { command = "echo +image >> log" }
          provisioner "local-exec" {
            when    = destroy
            command = "echo -image >> log"
          }
        }
        resource "terraform_data" "server" {
          triggers_replace = terraform_data.image.id
          lifecycle { create_before_destroy = true }
          provisioner "local-exec" { command = "echo +server >> log" }
        }""")
    terraform.apply()
    changed = terraform.apply("-var=release=b")
    assert changed == dict.fromkeys(["terraform_data.image", "terraform_data.server"], REPLACE_CREATING_FIRST)
    assert terraform.oxisol.read("log").split() == ["+image", "+server", "+image", "+server"]


def test_ignore_changes_triggers_and_protection(terraform: Comparison) -> None:
    terraform.write("""
        variable "day" { default = 1 }
        variable "note" { default = "first" }
        resource "time_offset" "expiry" {
          base_rfc3339 = "2030-01-01T00:00:00Z"
          offset_days  = var.day
          triggers     = { note = var.note }
          lifecycle {
            ignore_changes  = [triggers["note"]]
            prevent_destroy = true
          }
        }
        resource "terraform_data" "reminder" {
          input = provider::time::rfc3339_parse(time_offset.expiry.rfc3339).weekday_name
          lifecycle { replace_triggered_by = [time_offset.expiry.day] }
        }
        terraform {
          required_providers {
            time = { source = "hashicorp/time" }
          }
        }""")
    terraform.apply()
    terraform.plan("-var=note=second", expect=0)
    assert terraform.apply("-var=day=2") == {"time_offset.expiry": UPDATE, "terraform_data.reminder": REPLACE}
    terraform.plan("-destroy", expect=1)


def test_moving_into_a_module_and_across_types_then_forgetting(terraform: Comparison) -> None:
    terraform.write("""
        resource "null_resource" "marker" { triggers = { zone = "a" } }
        resource "random_id" "suffix" {
          count       = 2
          byte_length = 4
        }""")
    terraform.apply(random=True)
    terraform.write('resource "random_id" "suffix" { byte_length = 4 }', "name/main.tf")
    terraform.write("""
        module "name" {
          source   = "./name"
          for_each = toset(["first"])
        }
        resource "terraform_data" "marker" { triggers_replace = tomap({ zone = "a" }) }
        moved {
          from = random_id.suffix[0]
          to   = module.name["first"].random_id.suffix
        }
        moved {
          from = null_resource.marker
          to   = terraform_data.marker
        }""")
    assert terraform.apply(random=True)["random_id.suffix[1]"] == DELETE
    terraform.write("""
        removed {
          from = module.name
          lifecycle { destroy = false }
        }""")
    assert terraform.apply()['module.name["first"].random_id.suffix'] == ["forget"]


def test_importing_with_for_each(terraform: Comparison) -> None:
    terraform.write("""
        locals { ports = { web = 8080, admin = 8443 } }
        import {
          for_each = local.ports
          to       = random_integer.port[each.key]
          id       = "${each.value},1024,9000"
        }
        resource "random_integer" "port" {
          for_each = local.ports
          min      = 1024
          max      = 9000
        }
        output "total" { value = sum(values(random_integer.port)[*].result) }""")
    assert terraform.apply() == {}
    assert terraform.oxisol.run("output", "-raw", "total").stdout == "16523"


def test_a_failure_taints_and_the_next_apply_recovers(terraform: Comparison) -> None:
    terraform.write("""
        variable "status" { default = 0 }
        resource "terraform_data" "flaky" {
          provisioner "local-exec" { command = "exit ${var.status}" }
        }
        resource "local_file" "after" {
          filename   = "after"
          content    = "done"
          depends_on = [terraform_data.flaky]
        }""")
    terraform.apply("-var=status=1", expect=1)
    assert terraform.apply() == {"terraform_data.flaky": REPLACE, "local_file.after": CREATE}


def test_targets_and_forced_replacement(terraform: Comparison) -> None:
    terraform.write("""
        resource "null_resource" "network" {}
        resource "null_resource" "server" {
          count    = 2
          triggers = { network = null_resource.network.id }
        }
        resource "null_resource" "other" {}""")
    created = terraform.apply("-target=null_resource.server[1]", settles=False, random=True)
    assert list(created) == ["null_resource.network", "null_resource.server[1]"]
    terraform.apply(random=True)
    assert len(terraform.apply("-replace=null_resource.network", random=True)) == 3


def test_conditions_and_checks(terraform: Comparison) -> None:
    terraform.write("""
        variable "size" {
          default = 3
          type    = number
          validation {
            condition     = var.size > 0
            error_message = "The size must be positive."
          }
        }
        resource "local_file" "padding" {
          filename = "padding"
          content  = join("", [for _ in range(var.size) : "x"])
          lifecycle {
            postcondition {
              condition     = length(self.content) < 10
              error_message = "The file is too long."
            }
          }
        }
        check "even" {
          assert {
            condition     = var.size % 2 == 0
            error_message = "${var.size} is odd."
          }
        }""")
    terraform.apply()
    terraform.plan("-var=size=0", expect=1)
    terraform.plan("-var=size=10", expect=1)
    terraform.apply("-var=size=4")


def test_an_ephemeral_value_reaches_a_provisioner_and_not_the_state(terraform: Comparison) -> None:
    terraform.write("""
        ephemeral "random_password" "token" {
          length  = 24
          special = false
        }
        resource "terraform_data" "login" {
          provisioner "local-exec" { command = "printf ${ephemeral.random_password.token.result} > token" }
        }""")
    terraform.apply()
    token = terraform.oxisol.read("token")
    assert len(token) == 24
    assert token not in terraform.oxisol.read("terraform.tfstate")
