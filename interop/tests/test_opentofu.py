"""What only OpenTofu has, step by step beside it."""

from harness.comparison import Comparison


def test_tofu_files_and_enabled(tofu: Comparison) -> None:
    tofu.write('resource "local_file" "hidden_by_the_tofu_file" {}')
    tofu.write(
        """
        variable "wanted" { default = true }
        resource "local_file" "banner" {
          filename = "banner"
          content  = "hello"
          lifecycle { enabled = var.wanted }
        }
        output "digest" { value = try(local_file.banner.content_md5, "none") }""",
        "main.tofu",
    )
    assert tofu.apply() == {"local_file.banner": ["create"]}
    assert tofu.apply("-var=wanted=false") == {"local_file.banner": ["delete"]}


def test_a_provider_for_each_key(tofu: Comparison) -> None:
    tofu.write(
        """
        variable "active" {
          type    = list(string)
          default = ["east", "west"]
        }
        provider "local" {
          alias    = "zone"
          for_each = toset(["east", "west"])
        }
        resource "local_file" "zone" {
          for_each = toset(var.active)
          provider = local.zone[each.key]
          filename = each.key
          content  = upper(each.key)
        }""",
        "main.tofu",
    )
    tofu.apply()
    assert tofu.apply('-var=active=["west"]') == {'local_file.zone["east"]': ["delete"]}
    tofu.destroy()


def test_exclude_and_a_variable_in_a_module_source(tofu: Comparison) -> None:
    tofu.write('resource "terraform_data" "part" { input = "small" }', "small/main.tf")
    tofu.write("""
        variable "flavour" { default = "small" }
        module "base" { source = "./${var.flavour}" }
        resource "terraform_data" "above" { depends_on = [module.base] }
        resource "terraform_data" "apart" {}""")
    assert list(tofu.apply("-exclude=module.base", settles=False)) == ["terraform_data.apart"]
    assert len(tofu.apply()) == 2
