locals { parents = { a = "b", b = null } }
resource "terraform_data" "group" {
  for_each = local.parents
  input    = each.value == null ? null : terraform_data.group[each.value].id
}
resource "terraform_data" "member" { for_each = toset([terraform_data.group["a"].id]) }
