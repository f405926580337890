//! The orders that Terraform and OpenTofu document.

use itertools::Itertools;
use oxisol_config::Snapshot;
use oxisol_engine::PlanOptions;

use crate::cloud::text;
use crate::project::Project;

/// Things with spaces between them. A thing is its name, then `!` for `create_before_destroy`, `*` for a change that
/// replaces it, `~` for one that updates it, and `>a` if it refers to `a`.
fn files(things: &str) -> Snapshot {
    let resources = things.split_whitespace().map(|thing| {
        let name = &thing[..1];
        let links = thing.split('>').skip(1).map(|other| format!("fake_thing.{other}.id")).join(", ");
        let [generation, size] = ['*', '~'].map(|sign| thing.matches(sign).count());
        let lifecycle = if thing.contains('!') { "lifecycle { create_before_destroy = true }" } else { "" };
        format!(
            "resource \"fake_thing\" \"{name}\" {{\n name = \"{name}\"\n links = [{links}]\n \
             generation = {generation}\n size = {size}\n {lifecycle}\n}}\n"
        )
    });
    let mut files = Snapshot::default();
    files.insert("main.tf", resources.collect::<String>());
    files
}

#[test]
fn each_change_has_exactly_one_order() {
    for (before, after, expected) in [
        ("", "a b>a c>b", "Create a, Create b, Create c"),
        ("b c>b", "a b>a c~>b", "Create a, Update b, Update c"),
        ("a b>a c>b", "", "Delete c, Delete b, Delete a"),
        ("a b>a", "a* b*>a", "Delete b, Delete a, Create a, Create b"),
        ("a b>a", "a* b>a", "Delete a, Create a, Update b"),
        ("a b>a", "a~", "Delete b, Update a"),
        ("a b>a", "b", "Delete a, Update b"),
        ("a! b>a", "a!* b*>a", "Delete b, Create a, Create b, Delete a"),
        ("a! b>a", "a!* b>a", "Create a, Update b, Delete a"),
        ("a! b>a", "b", "Update b, Delete a"),
        ("a b!>a", "a* b!*>a", "Create a, Create b, Delete b, Delete a"),
        ("a b!>a", "a~", "Update a, Delete b"),
        ("a b>a c>b", "a~ b>a", "Delete c, Update a"),
        ("a b>a", "a*>b b*", "Delete b, Delete a, Create b, Create a"),
    ] {
        for seed in 0..10 {
            let mut project = Project::new(seed);
            project.apply(&files(before), &PlanOptions::default());
            project.apply(&files(after), &PlanOptions::default());
            let calls = &project.cloud.world().calls;
            let order = calls.iter().map(|call| format!("{:?} {}", call.operation, text(&call.object, "name")));
            assert_eq!(order.format(", ").to_string(), expected, "from {before:?} to {after:?}");
            assert!(calls.iter().tuple_windows().all(|(one, next)| one.ended < next.started), "{expected} overlap");
        }
    }
}
