policy "no-destroys" {
  description       = "Nothing is destroyed, except by a destroy run."
  query             = "data.terraform.destroys"
  enforcement_level = "mandatory"
}

policy "small-steps" {
  query             = "data.terraform.too_many"
  enforcement_level = "advisory"
}
