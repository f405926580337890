//! Many root modules as one: `roots`, `-recursive` and `-changed`.

mod applying;
mod changed;
mod commands;
mod discovery;
mod planning;

use crate::harness::Project;

const APPLY: &str = "apply -recursive -auto-approve";

/// Each pair is a file's path and its text.
fn repository(files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    for (path, text) in files {
        project.write(path, text);
    }
    project
}

/// Reads the local state of a root beside this one, whose outputs are then in `local.NAME`.
fn reading(name: &str) -> String {
    format!(
        r#"
        data "terraform_remote_state" "{name}" {{
          backend = "local"
          config  = {{ path = "../{name}/terraform.tfstate" }}
        }}
        locals {{ {name} = data.terraform_remote_state.{name}.outputs }}
        "#
    )
}

/// A new `generation` replaces the network, and so changes its `id`.
fn network(generation: u8) -> String {
    format!(
        r#"
        resource "terraform_data" "vpc" {{ triggers_replace = {generation} }}
        output "id" {{ value = terraform_data.vpc.id }}
        output "region" {{ value = "north" }}
        "#
    )
}

/// `app` reads `network`, and `dns` stands alone. The names sort against the order.
fn three_roots() -> Project {
    let server = r#"resource "terraform_data" "server" {
      input            = local.network.region
      triggers_replace = local.network.id
    }"#;
    repository(&[
        ("network/main.tf", &network(1)),
        ("app/main.tf", &(reading("network") + server)),
        ("dns/main.tf", r#"resource "terraform_data" "zone" {}"#),
    ])
}

impl Project {
    /// Each root as `NAME`, or as `NAME<NEEDED,NEEDED`, with spaces between them.
    #[track_caller]
    fn roots(&self, flags: &str) -> String {
        let found = self.succeed(&format!("roots -json {flags}")).json();
        let mut words = Vec::new();
        for root in found["roots"].as_array().unwrap() {
            let needs: Vec<_> = root["depends_on"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
            words.push(
                format!("{}<{}", root["name"].as_str().unwrap(), needs.join(",")).trim_end_matches('<').to_owned(),
            );
        }
        words.join(" ")
    }

    #[track_caller]
    fn addresses_in(&self, folder: &str) -> String {
        let listed = self.run(&format!("-chdir={folder} state list")).stdout;
        listed.lines().filter(|line| !line.starts_with("data.")).collect::<Vec<_>>().join(" ")
    }
}
