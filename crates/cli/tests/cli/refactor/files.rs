//! What an edit does to the text, and to the files that hold it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::Project;

const SOURCE: &str = r#"# About the file.

locals {
  names = ["b", "a"] # In this order.
  n     = 1          # One.
}

/* About

   the table. */
# More about it.
resource "terraform_data" "table" {
  count = length(local.names) # For each name.
  input = local.names[count.index]
} # After it.

# About the backup.
resource "terraform_data" "backup" {
  input = [local.n, terraform_data.table[0].id]
}

resource "terraform_data" "last" {}
"#;

const ROOT: &str = r#"# About the file.

locals {
  names      = ["b", "a"] # In this order.
  generation = 1          # One.
}

module "m" {
  source = "./m"

  names = local.names
}

# About the backup.
resource "terraform_data" "backup" {
  input = [local.generation, module.m.table_ids["b"]]
}

moved {
  from = terraform_data.table[0]
  to   = terraform_data.table["b"]
}

moved {
  from = terraform_data.table[1]
  to   = terraform_data.table["a"]
}

moved {
  from = terraform_data.table
  to   = module.m.terraform_data.table
}

moved {
  from = terraform_data.last
  to   = module.m.terraform_data.last
}
"#;

const MODULE: &str = r#"/* About

   the table. */
# More about it.
resource "terraform_data" "table" {
  for_each = toset(var.names) # For each name.
  input    = each.value
} # After it.

resource "terraform_data" "last" {}
"#;

#[test]
fn comments_layout_line_endings_and_a_byte_order_mark_stay() {
    for (mark, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let project = Project::new(&format!("{mark}{}", SOURCE.replace('\n', newline)));
        project.apply();
        project.refactors("rename local.n generation");
        project.refactors("for-each -key=input terraform_data.table");
        project.refactors("extract -to=m module.m terraform_data.last terraform_data.table");
        assert_eq!(project.read("main.tf"), format!("{mark}{}", ROOT.replace('\n', newline)));
        assert_eq!(project.read("m/main.tf"), MODULE.replace('\n', newline));
        assert_eq!(project.read("m/variables.tf"), format!("variable \"names\" {{}}{newline}"));
    }
}

#[test]
fn a_file_that_is_not_formatted_keeps_its_layout_and_its_permissions() {
    let project = Project::new("resource   terraform_data a {\n\tinput=1\n}");
    project.write("moved.tf", "");
    fs::set_permissions(project.path("main.tf"), fs::Permissions::from_mode(0o660)).unwrap();
    project.succeed("refactor rename terraform_data.a b");
    assert_eq!(project.read("main.tf"), "resource   terraform_data b {\n\tinput=1\n}");
    assert_eq!(fs::metadata(project.path("main.tf")).unwrap().permissions().mode() & 0o777, 0o660);
    project.has("moved.tf", &["from = terraform_data.a"]);
}

#[test]
fn a_diff_changes_nothing_and_shows_no_value_of_a_variable_file() {
    let project = Project::new("variable \"password\" {\n  sensitive = true\n}\n");
    project.write("terraform.tfvars", "password = <<END\nhush\nEND\n");
    let before = project.files();
    let diff = project.succeed("refactor rename -diff var.password secret").omits("hush");
    diff.says("--- old/main.tf\n").says("+variable \"secret\" {\n").says("+secret = (value hidden)");
    assert_eq!(project.files(), before);
}

#[test]
fn one_file_that_cannot_be_edited_stops_them_all() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}\n");
    let user = "output \"o\" { value = terraform_data.a.id }\n";
    project.write("../common.tf", user);
    symlink("../common.tf", project.path("user.tf")).unwrap();
    project.refuses("rename terraform_data.a b", "it is a link");

    fs::remove_file(project.path("user.tf")).unwrap();
    fs::write(project.path("user.tf"), [b"# \xa9\n", user.as_bytes()].concat()).unwrap();
    project.refuses("rename terraform_data.a b", "not valid UTF-8");

    project.write("user.tf", user);
    fs::set_permissions(project.path("user.tf"), fs::Permissions::from_mode(0o444)).unwrap();
    project.refuses("rename terraform_data.a b", "it is read-only");
}
