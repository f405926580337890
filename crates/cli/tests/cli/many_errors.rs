//! Thousands of errors at once.

use crate::harness::Project;

const COUNT: usize = 3000;

/// A suggestion looks at every declared name, so their number is what would make the cost quadratic.
#[test]
fn every_wrong_name_is_reported_and_only_the_first_get_a_suggestion() {
    let all = |line: fn(usize) -> String| (0..COUNT).map(line).collect::<String>();
    let variables = all(|number| format!("variable \"name_{number}\" {{ default = 1 }}\n"));
    let locals = all(|number| format!("a{number} = var.nmae_{number}\n"));
    let resources = all(|number| {
        format!("resource \"terraform_data\" \"name_{number}\" {{ input = terraform_data.nmae_{number} }}\n")
    });
    let arguments = all(|number| format!("nmae_{number} = 1\n"));
    let calls = all(|number| format!("module \"m{number}\" {{ source = var.nmae_{number} }}\n"));
    for configuration in [
        format!("{variables}locals {{\n{locals}}}\n"),
        resources,
        format!("module \"m\" {{\nsource = \"./m\"\n{arguments}}}\n"),
        format!("{variables}{calls}"),
    ] {
        let project = Project::new(&configuration);
        project.write("m/main.tf", &variables);
        let run = project.run("validate -json").exits(1);
        assert_eq!(run.json()["error_count"], COUNT);
        let suggestions = run.stdout.matches("Did you mean").count();
        assert!((1..100).contains(&suggestions), "{suggestions}");
    }
}

#[test]
fn each_error_in_one_long_line_has_its_own_column() {
    let properties: Vec<_> = (0..COUNT).map(|number| format!(r#""é{number:04}":"${{var.x}}""#)).collect();
    let text = format!(r#"{{"locals":{{{}}}}}"#, properties.join(","));
    let project = Project::empty();
    project.write("main.tf.json", &text);
    let report = project.run("validate -json").exits(1).json();

    let column = |diagnostic: &serde_json::Value| diagnostic["range"]["start"]["column"].as_u64().unwrap();
    let columns: Vec<u64> = report["diagnostics"].as_array().unwrap().iter().map(column).collect();
    // Each property takes 19 columns with its comma, and 20 bytes.
    assert_eq!(columns, (0..COUNT as u64).map(|number| 23 + 19 * number).collect::<Vec<_>>());
}
