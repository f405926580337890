use std::sync::Arc;

use oxisol_config::Snapshot;
use oxisol_engine::Parallelism;

use super::*;

#[test]
fn the_callers_files_take_the_place_of_those_on_the_disk() {
    let site = Site::new("this does not parse");
    let mut buffers = Snapshot::default();
    buffers.insert("main.tf", "module \"m\" { source = \"./m\" }\nvariable \"v\" {}\noutput \"o\" { value = var.v }");
    buffers.insert("m/main.tf", "resource \"terraform_data\" \"a\" {}");
    buffers.insert("terraform.tfvars", "v = \"unsaved\"");
    let context = ProjectContext::new(site.context()).with_files(Arc::new(buffers));

    let (loaded, opened) = load(&context, None).unwrap();
    let mut run = Run::new(&loaded, opened, PlanOptions::default(), &Unobserved, Parallelism::default()).unwrap();
    let planned = run.plan().unwrap();
    assert!(planned.diagnostics.is_empty(), "{}", planned.diagnostics);
    assert_eq!(planned.plan.outputs["o"].after.as_str(), Some("unsaved"));
    assert_eq!(planned.plan.changes[0].address.to_string(), "module.m.terraform_data.a");
}
