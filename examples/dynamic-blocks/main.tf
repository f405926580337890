# One resource for each object of a list, and inside it one nested block for each element of an inner list.
# Needs the archive provider: run `oxisol init` first.

terraform {
  required_providers {
    archive = { source = "hashicorp/archive" }
  }
}

variable "tenants" {
  type = list(object({
    name  = string
    sites = optional(list(string), ["main"])
  }))
  default = [
    { name = "north", sites = ["oslo", "turku"] },
    { name = "south" },
  ]
}

resource "archive_file" "tenant" {
  for_each    = { for tenant in var.tenants : tenant.name => tenant }
  type        = "zip"
  output_path = "${path.module}/out/${each.key}.zip"

  # Inside, `source` is the element of this loop, and `each` is still the tenant.
  dynamic "source" {
    for_each = each.value.sites
    content {
      filename = "${source.value}.txt"
      content  = "${each.key} runs in ${source.value}"
    }
  }
}

output "files" {
  value = { for name, archive in archive_file.tenant : name => archive.source[*].filename }
}
