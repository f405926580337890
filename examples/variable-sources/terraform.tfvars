size  = "from terraform.tfvars"
owner = "from terraform.tfvars"
