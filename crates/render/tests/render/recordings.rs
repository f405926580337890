//! Compares with what Terraform 1.15.5 printed.
//!
//! Each `NAME.plan.json` or `NAME.state.json` in `recorded` is the output of `terraform show -json`, less a plan's
//! `configuration`, and the `.txt` beside it is that of `terraform show -no-color`. The value is rebuilt from the
//! former, and must render as both. The provider `echo`, which plans what it is given, has every kind of nesting.

use std::fs;

use oxisol_model::{Plan, PlanMode, ProviderSource};
use oxisol_render::{Style, json, write_instance, write_outputs, write_plan, write_state};
use serde_json::Value as Json;

use crate::catalog;
use crate::{documents, written};
use oxisol_render::json::read::{Catalog, entries};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/render/recorded");

/// A recording, with the version that Oxisol reports in place of the one that made it.
fn read(name: &str) -> String {
    let field = |version: &str| format!(r#""terraform_version":"{version}""#);
    let text = fs::read_to_string(format!("{FOLDER}/{name}")).unwrap();
    text.replace(&field("1.15.5"), &field(oxisol_model::TERRAFORM_VERSION))
}

fn parsed(text: &str) -> Json {
    serde_json::from_str(text).unwrap()
}

fn names(suffix: &str) -> Vec<String> {
    let files = fs::read_dir(FOLDER).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter_map(|file| file.strip_suffix(suffix).map(str::to_owned)).collect();
    assert!(!names.is_empty());
    names
}

pub(crate) fn recorded_plan(name: &str, catalog: &Catalog) -> Plan {
    let mode = if name.starts_with("refresh-only") { PlanMode::RefreshOnly } else { PlanMode::Normal };
    documents::plan(&parsed(&read(&format!("{name}.plan.json"))), mode, catalog)
}

/// The prose, which starts in the first column, is our own.
fn without_prose(text: &str) -> String {
    let text = text.replace("Oxisol", "Terraform");
    let starts = [" ", "-/+", "+/-", "Plan:", "Changes to"];
    let lines: Vec<_> = text.split('\n').collect();
    let is_kept =
        |index: &usize| lines.get(*index).is_some_and(|line| starts.iter().any(|start| line.starts_with(start)));
    let is_inner_gap =
        |index: &usize| lines[*index].is_empty() && is_kept(&(index + 1)) && is_kept(&index.wrapping_sub(1));
    (0..lines.len())
        .filter(|index| is_kept(index) || is_inner_gap(index))
        .map(|index| format!("{}\n", lines[index]))
        .collect()
}

fn pretty(json: &Json) -> String {
    format!("{json:#}")
}

/// Fails with a diff for each comparison that differs.
fn assert_all_equal(comparisons: impl IntoIterator<Item = (String, String, String)>) {
    let differing = comparisons.into_iter().filter(|(_, expected, actual)| expected != actual);
    let report: String = differing
        .map(|(name, expected, actual)| {
            similar::TextDiff::from_lines(&expected, &actual).unified_diff().header(&name, "ours").to_string()
        })
        .collect();
    assert!(report.is_empty(), "{report}");
}

#[test]
fn plans_render_as_terraform_renders_them() {
    let catalog = catalog::recorded();
    assert_all_equal(names(".plan.json").into_iter().flat_map(|name| {
        let plan = recorded_plan(&name, &catalog);
        let text = written(|out| write_plan(out, &plan, &catalog, Style::default()));
        let mut json = parsed(&written(|out| json::write_plan(out, &plan, b"{}", &catalog)));
        assert_eq!(json.as_object_mut().unwrap().remove("configuration"), Some(parsed("{}")));
        let [text_file, json_file] = ["txt", "json"].map(|extension| format!("{name}.plan.{extension}"));
        [
            (text_file.clone(), without_prose(&read(&text_file)), without_prose(&text)),
            (json_file.clone(), pretty(&parsed(&read(&json_file))), pretty(&json)),
        ]
    }));
}

#[test]
fn states_render_as_terraform_renders_them() {
    let catalog = catalog::recorded();
    assert_all_equal(names(".state.json").into_iter().flat_map(|name| {
        let [text_file, json_file] = ["txt", "json"].map(|extension| format!("{name}.state.{extension}"));
        let recorded = parsed(&read(&json_file));
        let state = documents::state(&recorded, &catalog);
        let text = written(|out| write_state(out, &state, &catalog, Style::default()));
        let json = parsed(&written(|out| json::write_state(out, &state, &catalog)));
        [(text_file.clone(), read(&text_file), text), (json_file, pretty(&recorded), pretty(&json))]
    }));
}

#[test]
fn one_instance_and_the_outputs_render_as_terraform_renders_them() {
    let catalog = catalog::recorded();
    let state = documents::state(&parsed(&read("modules.state.json")), &catalog);
    let show = |out: &mut Vec<u8>, address| {
        write_instance(out, &state, &documents::address(address), &catalog, Style::default())
    };
    assert_all_equal(
        [
            ("modules.instance.txt", written(|out| show(out, "module.part[10].terraform_data.item[1]"))),
            ("modules.outputs.txt", written(|out| write_outputs(out, &state, &catalog, Style::default()))),
            ("modules.outputs.json", written(|out| json::write_outputs(out, &state))),
        ]
        .map(|(name, actual)| (name.to_owned(), read(name), actual)),
    );
    assert!(show(&mut Vec::new(), "terraform_data.absent").unwrap_err().to_string().starts_with("No such instance"));
    assert_eq!(oxisol_render::output_raw("text", &state.outputs["text"]).unwrap(), "one\n<two>\n");
    assert_eq!(
        oxisol_render::output_raw("nested", &state.outputs["nested"]).unwrap_err().summary,
        "Unsupported value for raw output"
    );
}

#[test]
fn schemas_render_as_terraform_renders_them() {
    let catalog = catalog::recorded();
    let document = catalog::document();
    let sources = entries(&document["provider_schemas"]).map(|(source, _)| ProviderSource::parse(&source).unwrap());
    let json = written(|out| json::write_provider_schemas(out, &sources.collect::<Vec<_>>(), &catalog));
    assert_all_equal([("schemas.json".to_owned(), pretty(&document), pretty(&parsed(&json)))]);
}

#[test]
fn colour_changes_nothing_else() {
    let catalog = catalog::recorded();
    let plan = recorded_plan("lifecycle", &catalog);
    let render = |color| written(|out| write_plan(out, &plan, &catalog, Style { color, ..Style::default() }));
    let colored = render(true);
    let parts = colored.split("\x1b[").enumerate();
    let stripped: String =
        parts.map(|(index, part)| if index == 0 { part } else { part.split_once('m').unwrap().1 }).collect();
    assert_ne!(colored, stripped);
    assert_eq!(stripped, render(false));
}

#[test]
fn an_empty_plan_says_so() {
    let text = written(|out| write_plan(out, &Plan::default(), &catalog::recorded(), Style::default()));
    assert!(text.starts_with("\nNo changes. Your infrastructure matches the configuration.\n\nOxisol has compared"));
}
