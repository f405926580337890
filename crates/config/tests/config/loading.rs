use std::sync::Arc;

use oxisol_config::{Config, Disk, FoundModule, IgnoreChanges, Repetition, Snapshot};
use oxisol_context::Context;
use oxisol_model::Dialect;
use oxisol_value::Value;

use crate::{files, load, load_from};

fn directories(config: &Config) -> Vec<String> {
    config.modules.iter().skip(1).map(|node| format!("{} {}", node.path, node.directory)).collect()
}

#[test]
fn tofu_files_hide_their_namesakes_and_editor_files_are_ignored() {
    let config =
        load("broken\n-- main.tofu --\n-- a.tf.json --\n{}\n-- .#a.tf --\nbroken\n-- a_override.tf --\n-- z.tf --");
    assert_eq!(config.root().module.files, ["a.tf.json", "main.tofu", "z.tf", "a_override.tf"]);
    assert_eq!(config.dialect, Dialect::OpenTofu);
    assert_eq!(load("").dialect, Dialect::Terraform);
}

#[test]
fn overrides_merge_as_in_terraform() {
    let config = load(
        r#"
terraform {
  required_version = "< 1"
  backend "s3" {}
}
variable "size" { default = "10" }
resource "a" "b" {
  kept     = 1
  for_each = {}
  lifecycle {
    ignore_changes  = [tags["x"]]
    prevent_destroy = true
  }
}
-- override.tf --
terraform {
  required_version = "> 1"
  cloud {}
}
variable "size" { type = number }
resource "a" "b" {
  added = 2
  count = 1
  lifecycle {
    ignore_changes        = []
    create_before_destroy = true
  }
}"#,
    );
    let module = &config.root().module;
    assert!(module.backend.is_none() && module.cloud.is_some());
    assert_eq!(module.variables["size"].default, Some(Value::from(10_i64)));
    let resource = module.resources.values().next().unwrap();
    assert_eq!(resource.body.attributes().0.iter().map(|it| &it.name).collect::<Vec<_>>(), ["kept", "added"]);
    assert!(matches!(resource.repetition, Repetition::Count(_)));
    let lifecycle = &resource.lifecycle;
    assert!(matches!(lifecycle.prevent_destroy, oxisol_config::PreventDestroy::Always));
    assert_eq!(lifecycle.create_before_destroy, Some(true));
    assert!(
        matches!(&lifecycle.ignore_changes, IgnoreChanges::Paths(all) if all[0].path.to_string() == r#".tags["x"]"#)
    );
}

#[test]
fn an_overridden_default_goes_through_each_type() {
    for (base, newer, expected) in [
        ("type = string\ndefault = 1", "type = any", r#""1""#),
        ("type = set(string)\ndefault = [2, 1, 2]", "type = list(string)", r#"["1","2"]"#),
        ("type = string\ndefault = 1", "type = any\ndefault = 2", "2"),
    ] {
        let config = load(&format!("variable \"v\" {{\n{base}\n}}\n-- override.tf --\nvariable \"v\" {{\n{newer}\n}}"));
        let default = config.root().module.variables["v"].default.as_ref().unwrap();
        assert_eq!(oxisol_value::json::encode_plain(default).unwrap(), expected, "{base} then {newer}");
    }
}

#[test]
fn json_spells_references_and_keywords_as_strings() {
    let config = load(
        r#"-- a.tf.json --
{"variable": {"v": {"type": "string", "default": "${kept}"}},
 "resource": {"a_b": {"c": {"depends_on": ["a_b.d"], "provider": "null", "_": {"count": 1},
   "lifecycle": {"ignore_changes": "all", "replace_triggered_by": ["a_b.d[count.index].id"]}}}},
 "import": [{"to": "module.m[each.key].a_b.c[0]", "id": "${each.value}", "for_each": {}}]}"#,
    );
    let module = &config.root().module;
    assert_eq!(module.variables["v"].default, Some(Value::from("${kept}")));
    let resource = module.resources.values().next().unwrap();
    assert_eq!(resource.depends_on[0].to_string(), "a_b.d");
    assert_eq!(resource.provider.name.to_string(), "null");
    assert_eq!(resource.body.attributes().0[0].name, "count");
    assert!(matches!(resource.lifecycle.ignore_changes, IgnoreChanges::All));
    let trigger = &resource.lifecycle.replace_triggered_by[0];
    assert!(trigger.instance.key.is_some() && trigger.path.len() == 1);
    let to = &module.imports[0].to;
    assert_eq!((to.block(&config.root().path).to_string(), to.keys().count()), ("module.m.a_b.c".into(), 2));
}

#[test]
fn sources_may_be_computed_and_a_folder_is_decoded_once() {
    let config = load(
        r#"
variable "flavour" { default = "blue" }
locals { folder = "./flavours" }
module "direct" { source = "${local.folder}/${var.flavour}/" }
module "outer" {
  source = "./outer"
  pick   = lower("GREEN")
  unused = module.direct
}
-- terraform.tfvars --
flavour = "green"
-- outer/main.tf --
variable "pick" {}
variable "unused" {}
module "inner" { source = "../flavours/${var.pick}" }
-- flavours/green/main.tf --"#,
    );
    let expected = ["module.direct flavours/green", "module.outer outer", "module.outer.module.inner flavours/green"];
    assert_eq!(directories(&config), expected);
    assert!(Arc::ptr_eq(&config.modules[1].module, &config.modules[3].module));
}

#[test]
fn a_snapshot_gives_the_same_configuration() {
    let mut files = files(
        "module \"m\" {\nsource = \"a/b/c\"\nversion = \"~> 1\"\n}\n-- notes.txt --\n\
         -- .terraform/m/main.tf --\nmodule \"n\" { source = \"./n\" }\n-- .terraform/m/n/README --",
    );
    files.modules.insert("m".into(), FoundModule { directory: ".terraform/m".into(), version: Some("1.2.0".into()) });
    let first = load_from(&files, &mut &files).config.unwrap();
    assert_eq!(first.snapshot.folders["."].len(), 1);
    let second = load_from(&first.snapshot, &mut &first.snapshot).config.unwrap();
    assert_eq!(directories(&second), ["module.m .terraform/m", "module.m.module.n .terraform/m/n"]);
    assert_eq!(second.modules[1].version.as_deref(), Some("1.2.0"));
    assert_eq!(second.snapshot, first.snapshot);
}

#[cfg(unix)]
#[test]
fn a_linked_folder_is_known_by_its_relative_target() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir_all(path("shared/a")).unwrap();
    std::fs::create_dir_all(path("shared/b")).unwrap();
    std::os::unix::fs::symlink("shared/a", path("link")).unwrap();
    std::fs::write(path("main.tf"), "module \"a\" { source = \"./link\" }").unwrap();
    std::fs::write(path("shared/a/main.tf"), "module \"b\" { source = \"../b\" }").unwrap();
    let first = load_from(&Disk::new(&Context::new(folder.path())), &mut &Snapshot::default()).config.unwrap();
    let second = load_from(&first.snapshot, &mut &first.snapshot).config.unwrap();
    for config in [first, second] {
        assert_eq!(directories(&config), ["module.a shared/a", "module.a.module.b shared/b"]);
    }
}
