# The same grants as in ../nested-loops, with a module as the outer loop and its resource as the inner one.

variable "teams" {
  type = map(set(string))
  default = {
    platform = ["admin", "deploy"]
    support  = ["read"]
  }
}

module "access" {
  source   = "./access"
  for_each = var.teams
  team     = each.key
  roles    = each.value
}

output "grants" {
  value = flatten([for access in module.access : access.grants])
}
