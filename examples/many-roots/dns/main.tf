resource "terraform_data" "zone" {
  input = "example.com"
}
