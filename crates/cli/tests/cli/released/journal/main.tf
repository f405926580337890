resource "terraform_data" "stored" {}
resource "terraform_data" "finished" { input = "hush-hush" }
resource "terraform_data" "under_way" {
  depends_on = [terraform_data.finished]
  provisioner "local-exec" { command = "test ! -e crash || kill -9 $PPID" }
}
