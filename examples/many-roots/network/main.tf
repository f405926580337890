variable "block" {
  description = "Change it after an apply, and plan again: the server in app must be replaced too."
  default     = "10.0.0.0/16"
}

module "subnet" {
  source   = "../modules/subnet"
  for_each = { private = 1, public = 2 }

  block = cidrsubnet(var.block, 8, each.value)
}

output "subnets" {
  value = { for name, subnet in module.subnet : name => subnet.id }
}
