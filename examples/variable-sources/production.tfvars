size  = "from production.tfvars"
owner = "from production.tfvars"
