owner = "from team.auto.tfvars"
