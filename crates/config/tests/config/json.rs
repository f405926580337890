use std::sync::Arc;

use oxisol_model::{
    BlockSchema, Capabilities, FunctionSchema, Member, Mode, Nested, Nesting, Provider, ProviderCatalog,
    ProviderSchema, ProviderSource, Schema,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Type};
use serde_json::{Value, json};

use crate::load;

/// Gives every provider and every type the same schema.
struct Uniform;

impl ProviderCatalog for Uniform {
    fn schema(&self, _: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        Ok(Arc::new(Uniform))
    }

    fn start(&self, _: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        Err(Diagnostic::error("No provider runs here", ""))
    }
}

impl ProviderSchema for Uniform {
    fn provider(&self) -> Arc<Schema> {
        let input = Member::attribute("input", Type::Dynamic).optional();
        let block = BlockSchema::new(vec![input.clone()]);
        let part = Member::block("part", Nested { nesting: Nesting::List, block, min_items: 0, max_items: 0 });
        let rule =
            Member::attribute("rule", Type::set(Type::object([("a", Type::String), ("b", Type::Bool)]))).optional();
        Arc::new(Schema { version: 2, block: BlockSchema::new(vec![input, part, rule]), identity: None })
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        None
    }

    fn resource(&self, _: Mode, _: &str) -> Option<Arc<Schema>> {
        Some(self.provider())
    }

    fn type_names(&self, _: Mode) -> Vec<Str> {
        Vec::new()
    }

    fn function(&self, _: &str) -> Option<Arc<FunctionSchema>> {
        None
    }

    fn function_names(&self) -> Vec<Str> {
        Vec::new()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }
}

fn configuration(case: &str) -> Value {
    serde_json::from_str(&oxisol_config::json::configuration(&load(case), &Uniform).unwrap()).unwrap()
}

#[test]
fn expressions_show_their_constants_and_references() {
    let references = |all: &[&str]| json!({"input": {"references": all}});
    for (body, expected) in [
        ("input = [1 + 1, null]", json!({"input": {"constant_value": [2, null]}})),
        ("input = true ? 1 : var.a", json!({"input": {"constant_value": 1, "references": ["var.a"]}})),
        ("input = true ? 1 : \"a${var.a}\"", json!({"input": {"constant_value": "1", "references": ["var.a"]}})),
        ("input = false && var.a", json!({"input": {"constant_value": false, "references": ["var.a"]}})),
        ("input = upper(\"a\")", json!({"input": {}})),
        ("input = var.a[\"k\"].b", references(&["var.a[\"k\"].b", "var.a[\"k\"]", "var.a"])),
        ("input = a.c.0.id", references(&["a.c[0].id", "a.c[0]", "a.c"])),
        (
            "input = [module.m[1].o, module.m[1]]",
            references(&["module.m[1].o", "module.m[1]", "module.m[1]", "module.m"]),
        ),
        ("input = [for x in local.l : x.a]", references(&["local.l"])),
        ("part { input = 1 }\ndynamic \"part\" {}", json!({"part": [{"input": {"constant_value": 1}}]})),
        ("rule { a = 1 }", json!({"rule": {"constant_value": [{"a": "1", "b": null}]}})),
        ("rule { a = var.a }", json!({"rule": {"references": ["var.a"]}})),
    ] {
        let json = configuration(&format!("resource \"a\" \"b\" {{\n{body}\n}}"));
        assert_eq!(json["root_module"]["resources"][0]["expressions"], expected, "{body}");
    }
}

#[test]
fn modules_and_providers_are_listed() {
    let json = configuration(
        r#"
terraform {
  required_providers {
    files = { source = "hashicorp/local", version = "<3, >=2" }
  }
}
provider "a" {
  alias = "x"
  input = 1
}
module "m" {
  source     = "./m"
  count      = 2
  providers  = { a = a.x }
  depends_on = [data.a.b]
}
-- m/main.tf --
variable "v" { default = null }
resource "a" "b" { for_each = toset([]) }
action "b" "c" {}"#,
    );
    let full_name = |name: &str| format!("registry.opentofu.org/hashicorp/{name}");
    let providers = json!({
        "a": {"name": "a", "full_name": full_name("a")},
        "a.x": {"name": "a", "full_name": full_name("a"), "alias": "x", "expressions": {"input": {"constant_value": 1}}},
        "files": {"name": "files", "full_name": full_name("local"), "version_constraint": ">= 2.0.0, < 3.0.0"},
        "local": {"name": "local", "full_name": full_name("local")},
        "module.m:b": {"name": "b", "full_name": full_name("b"), "module_address": "module.m"},
    });
    let module = json!({
        "resources": [
            {"address": "a.b", "mode": "managed", "type": "a", "name": "b", "provider_config_key": "a.x", "schema_version": 2}
        ],
        "variables": {"v": {"default": null}},
        "actions": [{"address": "action.b.c", "type": "b", "name": "c", "provider_config_key": "module.m:b"}],
    });
    let call = json!({"source": "./m", "count_expression": {"constant_value": 2}, "module": module, "depends_on": ["data.a.b"]});
    assert_eq!(json, json!({"provider_config": providers, "root_module": {"module_calls": {"m": call}}}));
}
