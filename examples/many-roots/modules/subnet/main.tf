variable "block" {
  type = string
}

resource "terraform_data" "this" {
  triggers_replace = var.block
}

output "id" {
  value = terraform_data.this.id
}
