# Later sources win, and a map is replaced whole:
#   1. the default
#   2. TF_VAR_NAME in the environment
#   3. terraform.tfvars, then terraform.tfvars.json
#   4. *.auto.tfvars and *.auto.tfvars.json, by file name
#   5. -var and -var-file, in the order given
#
# Try: TF_VAR_region=eu-north-1 oxisol apply -var-file=production.tfvars -var=owner=me

variable "region" {
  type    = string
  default = "from the default"
}

variable "size" {
  type    = string
  default = "from the default"
}

variable "owner" {
  type    = string
  default = "from the default"
}

output "settings" {
  value = { region = var.region, size = var.size, owner = var.owner }
}
