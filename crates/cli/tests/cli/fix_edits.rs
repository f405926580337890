//! Fixes as an editor gets them: the library gives edits, and once they are made, the binary must plan what was meant.

use std::collections::BTreeMap;
use std::fs;

use oxisol_backend::StateFlags;
use oxisol_context::Context;
use oxisol_engine::{Parallelism, PlanOptions};
use oxisol_project::{ProjectContext, Run, STACK_SIZE, Unobserved};
use oxisol_syntax::{Code, Diagnostic, Edit, FileId};

use crate::harness::Project;
use crate::story::hcl;

const DATA: &str = r#"
variable "names" { type = list(string); default = ["x", "y"] }
locals { groups = { g = ["x", "y"], h = ["z"] }; sites = { p = { town = "oslo" } } }
"#;

fn project() -> Project {
    let project = Project::of("object z {}");
    project.write("data.tf", &hcl(DATA));
    project
}

fn plan(context: &ProjectContext) -> oxisol_project::Result<()> {
    let project = oxisol_project::Project::load(context, &[])?;
    let backend = project.backend(StateFlags::default())?;
    let (loaded, state) = project.load_with_state(&backend, None)?;
    let mut run = Run::new(&loaded, state, PlanOptions::default(), &Unobserved, Parallelism::default())?;
    context.check(run.plan()?.diagnostics)
}

/// The first diagnostic with this code from a plan in this process, and the context that has its sources.
#[track_caller]
fn diagnostic(project: &Project, code: Code) -> (Diagnostic, ProjectContext) {
    let context = ProjectContext::new(Context::new(project.path("")).with_variable("HOME", project.path("../home")));
    let mut found = std::thread::scope(|scope| {
        let planner = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || plan(&context));
        planner.unwrap().join().unwrap().err().unwrap_or_default()
    });
    found.extend(context.take_warnings());
    let Some(diagnostic) = found.iter().find(|diagnostic| diagnostic.has_code(code)) else {
        panic!("no {code}: {found}")
    };
    (diagnostic.clone(), context)
}

/// Makes the edits of the one fix that the diagnostic with this code has.
#[track_caller]
fn fix(project: &Project, code: Code) -> &Project {
    let (diagnostic, context) = diagnostic(project, code);
    let [fix] = &diagnostic.fixes[..] else { panic!("{diagnostic:?}") };
    assert!(diagnostic.hint.as_ref().unwrap().starts_with(&fix.title));

    let mut by_file: BTreeMap<FileId, Vec<&Edit>> = BTreeMap::new();
    for edit in &fix.edits {
        by_file.entry(edit.span.file).or_default().push(edit);
    }
    for (file, mut edits) in by_file {
        edits.sort_by_key(|edit| edit.span);
        assert!(edits.is_sorted_by(|one, next| one.span.end <= next.span.start), "{edits:?}");
        let source = context.sources().get(file).unwrap();
        project.write(&source.name, &source.edited(source.whole(), edits));
    }
    project
}

#[test]
fn the_edits_of_each_kind_of_error_give_the_plan_that_was_meant() {
    let project = project();
    let dynamic = |inside: &str| format!("object a {{ dynamic \"list_block\" {{ {inside} }} }}");
    for (code, mistake, planned) in [
        (Code::SeveralValuesForOne, "object a { value = var.names }", r#"a["y"] will"#),
        (Code::SeveralValuesForOne, "object a { list_block { key = var.names } }", r#"= "y""#),
        (Code::SeveralValuesForOne, "object a { for_each = local.groups; value = each.value }", r#"a["h/z"] will"#),
        (Code::SeveralValuesForOne, "object a { count = 2; value = var.names }", r#"= "y""#),
        (
            Code::SeveralValuesForOne,
            &dynamic("for_each = local.groups; content { key = list_block.value }"),
            r#"= "z""#,
        ),
        (Code::InvalidForEach, "object a { for_each = [{ id = 1 }, { id = 2 }] }", r#"a["2"] will"#),
        (Code::InvalidForEach, "object a { for_each = sensitive(local.groups) }", r#"a["h"] will"#),
        (Code::InvalidReference, "object a { value = var_names[1] }", r#"= "y""#),
        (Code::EachWithoutForEach, &dynamic("for_each = var.names; content { key = each.value }"), r#"= "y""#),
        (
            Code::UnsupportedAttribute,
            &dynamic("for_each = local.sites; content { key = list_block.town }"),
            r#"= "oslo""#,
        ),
        (Code::MissingInstanceKey, "object z { count = 1 }\nobject a { value = @z.value }", "2 to add"),
        (
            Code::BuiltReference,
            "locals { in_x = \"found\" }\nobject a { value = local.\"in_${var.names[0]}\" }",
            "found",
        ),
        (Code::InvalidSyntax, "object a { value = local.sites.\"${lower(\"P\")}\".town }", r#"= "oslo""#),
    ] {
        fix(project.edit(mistake), code).succeed("plan").says(planned);
    }

    let call = "module \"m\" { source = \"./m\"; name = var.names }";
    project.edit_with_module(call, "variable \"name\" { type = string }\nobject a {}");
    fix(&project, Code::InvalidVariableValue).succeed("plan").says(r#"module.m["y"]"#);
}

#[test]
fn the_edits_for_a_missed_move_keep_the_objects() {
    let project = Project::of("named a { name = \"x\" }");
    project.apply();
    fix(project.edit("named b { name = \"x\" }"), Code::MissedMove)
        .succeed("plan")
        .says("0 to add, 0 to change, 0 to destroy");

    // This fix also edits another file, which names the resource in two ways.
    let counted = |names: &str| {
        format!(
            "locals {{ names = {names} }}\nnamed c {{ count = length(local.names); name = local.names[count.index] }}"
        )
    };
    project.write("more.tf", &hcl("output \"o\" { value = [@c[0].name, resource.@c[1].name] }"));
    project.edit(&counted(r#"["p", "q", "r"]"#)).apply();
    fix(project.edit(&counted(r#"["q", "r"]"#)), Code::MissedMove);
    project.apply().says("0 added, 0 changed, 1 destroyed");
    project.succeed("output -json o").says(r#"["q","r"]"#);
}

#[test]
fn blocks_are_added_in_a_new_file_if_no_other_can_take_them() {
    let project = Project::of("named a { name = \"x\" }");
    project.apply();
    fs::remove_file(project.path("main.tf")).unwrap();
    project.write("main.tf.json", r#"{"resource": {"test_object": {"b": {"name": "x"}}}}"#);
    project.write("override.tf", "");
    fix(&project, Code::MissedMove).succeed("plan").says("0 to add, 0 to change, 0 to destroy");
    assert!(project.read("main.tf").starts_with("moved {"));
}

#[test]
fn edits_keep_the_line_endings_of_their_file() {
    let project = project();
    project.edit("object a { for_each = local.groups; value = each.value }");
    project.write("main.tf", &project.read("main.tf").trim_end().replace('\n', "\r\n"));
    fix(&project, Code::SeveralValuesForOne).succeed("plan").says("3 to add");
    assert!(!project.read("main.tf").replace("\r\n", "").contains(['\r', '\n']));
}

#[test]
fn there_are_no_edits_that_would_lose_a_secret_or_a_byte() {
    let project = project();
    project.edit("object a { secret = \"hush\"; value = var.names }");
    let (with_secret, _) = diagnostic(&project, Code::SeveralValuesForOne);
    assert!(with_secret.fixes.is_empty() && !format!("{with_secret:?}").contains("hush"));

    project.edit("object a { value = var.names }");
    fs::write(project.path("main.tf"), [b"# \xa9\n", project.read("main.tf").as_bytes()].concat()).unwrap();
    let (in_windows_1252, _) = diagnostic(&project, Code::SeveralValuesForOne);
    assert!(in_windows_1252.fixes.is_empty() && in_windows_1252.hint.as_ref().unwrap().contains("toset(var.names)"));
}

#[test]
fn a_fix_that_the_author_may_not_mean_is_a_guess() {
    let project = project();
    project.edit("named a { name = \"x\"; value = 1 }").apply();
    let repeated =
        |outer: &str| format!("object b {{ {outer}; list_block {{ for_each = var.names; key = each.value }} }}");
    for (code, configuration, is_guess) in [
        (Code::MissedMove, "named b { name = \"x\"; value = 1 }", false),
        (Code::PossibleMove, "named b { name = \"x\"; value = 2 }", true),
        (Code::InvalidForEach, "object b { for_each = var.names }", false),
        (Code::InvalidForEach, "object b { for_each = sensitive(local.groups) }", true),
        (Code::SeveralValuesForOne, "object b { value = var.names }", true),
        (Code::MissingInstanceKey, "object z { count = 2 }\nobject b { value = @z.value }", true),
        (Code::UnsupportedArgument, &repeated("count = 1"), false),
        (Code::UnsupportedArgument, &repeated("for_each = local.groups"), true),
        (Code::MisspeltAttribute, "object b { single_object = { kye = 1 } }", true),
    ] {
        let (diagnostic, _) = diagnostic(project.edit(configuration), code);
        assert_eq!(diagnostic.fixes[0].is_guess, is_guess, "{configuration}");
    }
}
