use crate::load;

const CASE: &str = r#"
terraform {
  required_providers {
    files = { source = "registry.terraform.io/HashiCorp/local", version = "~> 2.5" }
  }
}
provider "aws" { alias = "east" }
provider "aws" {
  alias    = "each"
  for_each = {}
}
resource "terraform_data" "built_in" {}
resource "aws_vpc" "implied" {}
module "m" {
  source    = "./m"
  for_each  = {}
  providers = { aws = aws.east, aws.other = aws.each[each.key] }
}
module "old" { source = "./old" }
-- m/main.tf --
terraform {
  required_providers {
    aws  = { configuration_aliases = [aws.other] }
    disk = { source = "hashicorp/local", version = ">= 2" }
  }
}
resource "aws_vpc" "keyed" { provider = aws.other }
resource "local_file" "renamed" { provider = disk }
module "n" { source = "../n" }
-- old/main.tf --
provider "aws" { region = "x" }
module "n" { source = "../n" }
-- n/main.tf --
resource "aws_vpc" "inherited" {}"#;

#[test]
fn each_resource_finds_its_configuration() {
    let config = load(CASE);
    let mut text = String::new();
    for node in &config.modules {
        for resource in node.module.resources.values() {
            let provider = node.provider(&resource.provider);
            let key = provider.key.as_ref().map(|key| format!(" keyed in {}", config.modules[key.callee].path));
            text += &format!("{}: {}{}\n", resource.name, provider.address, key.unwrap_or_default());
        }
    }
    insta::assert_snapshot!(text, @r#"
    aws_vpc.implied: provider["registry.opentofu.org/hashicorp/aws"]
    terraform_data.built_in: provider["terraform.io/builtin/terraform"]
    aws_vpc.keyed: provider["registry.opentofu.org/hashicorp/aws"].each keyed in module.m
    local_file.renamed: provider["registry.terraform.io/hashicorp/local"]
    aws_vpc.inherited: provider["registry.opentofu.org/hashicorp/aws"].east
    aws_vpc.inherited: module.old.provider["registry.opentofu.org/hashicorp/aws"]
    "#);
}

#[test]
fn requirements_gather_the_constraints_of_all_modules() {
    let requirements = load(CASE).provider_requirements();
    let texts = requirements.iter().map(|(source, versions)| {
        format!("{} {:?}", source.name, versions.iter().map(|version| &version.text).collect::<Vec<_>>())
    });
    assert_eq!(texts.collect::<Vec<_>>(), ["aws []", r#"local ["~> 2.5", ">= 2"]"#, "terraform []"]);
}
