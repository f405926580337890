# A loop inside a loop: one grant for each role of each team.
# for_each takes one map, so the two levels are flattened into a list of pairs, and each pair gets a key.

variable "teams" {
  type = map(list(string))
  default = {
    platform = ["admin", "deploy"]
    support  = ["read"]
  }
}

locals {
  grants = flatten([
    for team, roles in var.teams : [
      for role in roles : { team = team, role = role }
    ]
  ])
}

resource "terraform_data" "grant" {
  # A key made of names, not of positions, stays the same when other grants come and go.
  for_each = { for grant in local.grants : "${grant.team}/${grant.role}" => grant }
  input    = each.value
}

output "grants" {
  value = keys(terraform_data.grant)
}
