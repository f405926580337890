variable "secret" { sensitive = true }
resource "terraform_data" "kept" { input = { numbers = [1, 2.5], set = toset(["b", "a"]) } }
resource "terraform_data" "updated" { input = var.secret }
resource "terraform_data" "replaced" {
  triggers_replace = 2
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "new_name" { count = 2 }
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
removed {
  from = terraform_data.forgotten
  lifecycle { destroy = false }
}
resource "terraform_data" "imported" {}
import {
  to = terraform_data.imported
  id = "found"
}
module "child" {
  source   = "./child"
  for_each = toset(["a"])
  name     = "prefix-${terraform_data.replaced.id}"
}
check "kept" {
  assert {
    condition     = module.child["a"].id != ""
    error_message = "It has no id."
  }
}
output "secret" {
  value     = var.secret
  sensitive = true
}
output "name" { value = "${terraform_data.kept.output.numbers[1]} ${terraform_data.imported.id}" }
