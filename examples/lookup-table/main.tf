# A reference cannot be built from a string: terraform_data."group_${stage}" is an error, because dependencies are
# worked out before any value is known. A local that lists the resources can be indexed instead.

variable "stages" {
  type    = map(string)
  default = { eu = "dev", na = "test" }
}

resource "terraform_data" "group_dev" {
  input = "development"
}

resource "terraform_data" "group_test" {
  input = "testing"
}

locals {
  groups = {
    dev  = terraform_data.group_dev
    test = terraform_data.group_test
  }
}

# Each role waits for every resource in the table.
resource "terraform_data" "role" {
  for_each = var.stages
  input    = local.groups[each.value].output
}

output "scopes" {
  value = { for region, role in terraform_data.role : region => role.output }
}
