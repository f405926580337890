terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase    = "correct-horse-battery"
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
    state { method = method.aes_gcm.main }
    plan { method = method.aes_gcm.main }
  }
}
resource "terraform_data" "stored" {}
resource "terraform_data" "finished" { input = "hush-hush" }
resource "terraform_data" "under_way" {
  depends_on = [terraform_data.finished]
  provisioner "local-exec" { command = "test ! -e crash || kill -9 $PPID" }
}
