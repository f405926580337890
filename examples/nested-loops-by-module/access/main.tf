variable "team" {
  type = string
}

variable "roles" {
  type = set(string)
}

resource "terraform_data" "grant" {
  for_each = var.roles
  input    = "${var.team}/${each.value}"
}

output "grants" {
  value = values(terraform_data.grant)[*].output
}
