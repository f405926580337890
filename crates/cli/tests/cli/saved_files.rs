//! Inputs as Windows, editors and spreadsheets save them.

use crate::harness::Project;

const MAIN: &str = r#"# Each file gives one name.
variable "native" {}
variable "json" {}
output "names" {
  value = join(" ", [var.native, var.json, local.json, yamldecode(file("a.yaml")).name])
}
"#;

const FILES: [(&str, &str); 5] = [
    ("main.tf", MAIN),
    ("more.tf.json", "{\n  \"locals\": { \"json\": \"é\" }\n}\n"),
    ("terraform.tfvars", "# A comment.\nnative = \"a\"\n"),
    ("terraform.tfvars.json", "{\n  \"json\": \"b\"\n}\n"),
    ("a.yaml", "other: 1\nname: c\n"),
];

fn saved_by(save: fn(&str) -> String) -> Project {
    let project = Project::empty();
    for (name, text) in FILES {
        project.write(name, &save(text));
    }
    project
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let ways: [fn(&str) -> String; 3] =
        [|text| text.replace('\n', "\r\n"), |text| format!("\u{feff}{text}"), |text| text.trim_end().to_owned()];
    for save in ways {
        saved_by(save).apply().says(r#"names = "a b é c""#);
    }
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    for (name, text) in FILES {
        let project = saved_by(str::to_owned);
        let wide: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(project.path(name), wide).unwrap();
        project.fail("plan", "UTF-16");
        if text.starts_with('#') {
            project.write(name, &text.replace('\n', "\r"));
            project.fail("plan", "carriage return");
        }
    }
}

#[test]
fn a_spreadsheets_export_is_read_or_its_fault_is_named() {
    let project = Project::new(r#"output "o" { value = csvdecode(file("a.csv"))[0].name }"#);
    project.write("a.csv", "\"name\",size\r\nzürich,1");
    project.succeed("plan").says("zürich");
    for (text, cause) in [
        ("\u{feff}name,size\r\na,1\r\n", "byte order mark"),
        ("\u{feff}\"name\",size\r\na,1\r\n", "byte order mark"),
        ("name;size\na;1\n", "only at commas"),
        ("name;size\na;1,5\n", "not semicolons"),
        ("name\tsize\na\t1\n", "only at commas"),
        ("sep=,\nname,size,day\n", "sep="),
        ("Title,,\nname,size,day\n", "must name the columns"),
        ("name,size\r\"a\",1\r", "carriage return"),
    ] {
        project.write("a.csv", text);
        project.fail("plan", cause);
    }
    project.write("main.tf", r#"output "o" { value = jsondecode("\ufeff{}") }"#);
    project.fail("plan", "byte order mark");
}
