use crate::harness::Project;

const OUTPUTS: &str = r#"
resource "test_object" "a" {
  name   = "a"
  secret = "hunter2"
}
output "list" { value = [1] }
output "secret" {
  value     = test_object.a.secret
  sensitive = true
}
"#;

fn with_module() -> Project {
    let project = Project::new(
        r#"resource "terraform_data" "a" {}
        locals { id = terraform_data.a.id }
        module "m" {
          source = "./m"
          id     = local.id
        }
        resource "terraform_data" "c" { input = [local.id, module.m.id] }"#,
    );
    let child = "variable \"id\" {}\nresource \"terraform_data\" \"b\" { input = var.id }\n";
    project.write("m/main.tf", &format!("{child}output \"id\" {{ value = terraform_data.b.id }}"));
    project
}

#[test]
fn output_reveals_a_secret_only_when_asked() {
    let project = Project::with_provider(OUTPUTS);
    project.succeed("output").prints("").complains("No outputs");
    project.apply().omits("hunter2");
    project.write("terraform.tfvars", "broken {");
    project.succeed("output").prints("list = [\n  1,\n]\nsecret = <sensitive>\n");
    project.succeed("output -show-sensitive").says("hunter2");
    project.succeed("output -raw secret").prints("hunter2");
    project.succeed("output -json list").prints("[1]\n");
    project.fail("output -raw list", "Unsupported value for raw output");
    project.fail("output -raw -json list", "-raw");
    project.fail("output lsit", "Did you mean \"list\"?");
}

#[test]
fn show_prints_the_state_or_a_state_file() {
    let project = Project::with_provider(OUTPUTS);
    project.succeed("show").prints("No state.\n");
    project.apply();
    for line in ["show", "show terraform.tfstate", "state show test_object.a"] {
        project.succeed(line).says("# test_object.a:").omits("hunter2");
    }
    project.succeed("show -show-sensitive").says("hunter2");
    assert_eq!(project.succeed("show -json").json()["values"]["root_module"]["resources"][0]["values"]["id"], "a-1");
    project.fail("show absent", "absent");
    project.fail("state show test_object.b", "Did you mean \"test_object.a\"?");
}

#[test]
fn the_graph_has_no_arrow_that_follows_from_others() {
    let project = with_module();
    project.succeed("graph").prints(
        r#"digraph G {
  rankdir = "RL";
  node [shape = rect, fontname = "sans-serif"];
  "terraform_data.a" [label="terraform_data.a"];
  "terraform_data.c" [label="terraform_data.c"];
  subgraph "cluster_module.m" {
    label = "module.m"
    fontname = "sans-serif"
    "module.m.terraform_data.b" [label="terraform_data.b"];
  }
  "terraform_data.c" -> "module.m.terraform_data.b";
  "module.m.terraform_data.b" -> "terraform_data.a";
}
"#,
    );
    project.succeed("graph -type=plan").says("\"local.id\" -> \"terraform_data.a\";");
}

#[test]
fn modules_and_providers_are_listed_as_trees() {
    let project = with_module();
    project.succeed("modules").says(".\n└── \"m\"[./m]\n");
    assert_eq!(project.succeed("modules -json").json()["modules"][0]["source"], "./m");
    project.succeed("providers").says("└── module.m\n    └── provider[terraform.io/builtin/terraform]\n");
    project.apply();
    project.succeed("providers").says("Providers required by state");
}

#[test]
fn versions_and_schemas_are_those_of_the_installed_providers() {
    const SOURCE: &str = "registry.terraform.io/hashicorp/test";
    let project = Project::with_provider(OUTPUTS);
    project.succeed("-version").says("Oxisol v").says(&format!("+ provider {SOURCE} v1.0.0"));
    let version = project.succeed("version -json").json();
    assert_eq!(version["terraform_version"], oxisol_model::TERRAFORM_VERSION);
    assert_eq!(version["provider_selections"][SOURCE], "1.0.0");
    project.fail("providers schema", "add -json");
    let schemas = project.succeed("providers schema -json").json();
    assert_eq!(schemas["provider_schemas"][SOURCE]["resource_schemas"]["test_object"]["version"], 1);
}

#[test]
fn functions_are_described() {
    let all = Project::empty().succeed("metadata functions -json").json();
    assert_eq!(
        all["function_signatures"]["core::join"]["variadic_parameter"]["type"],
        serde_json::json!(["list", "string"])
    );
    assert_eq!(all["function_signatures"]["can"]["return_type"], "bool");
}
