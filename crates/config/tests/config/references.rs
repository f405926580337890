use oxisol_config::Reference;
use oxisol_syntax::{Diagnostic, Sources, parse_traversal};

use crate::load;

fn parse(text: &str) -> Result<Reference, Diagnostic> {
    Reference::parse(&parse_traversal(&Sources::new().insert("", text))?)
}

#[test]
fn a_reference_takes_only_the_steps_that_name_its_subject() {
    for (text, subject, steps) in [
        ("var.a.b[0]", "var.a", 1),
        ("self.id", "self", 0),
        ("each.value.x", "each.value", 1),
        ("tofu.workspace", "terraform.workspace", 1),
        ("module.m", "module.m", 1),
        (r#"module.m["k"].out.x"#, r#"module.m["k"].out"#, 3),
        ("a.b[0].id", "a.b[0]", 2),
        ("resource.lazy.b.id", "lazy.b", 2),
        ("data.a.b.id", "data.a.b", 2),
        ("run.first.id", "run.first", 1),
    ] {
        let reference = parse(text).unwrap();
        assert_eq!((reference.subject.to_string().as_str(), reference.steps), (subject, steps), "{text}");
    }
}

#[test]
fn a_wrong_reference_shows_the_fix() {
    let config = load("variable \"region\" {}\nlocals { name = 1 }\ndata \"a\" \"b\" {}\nresource \"a\" \"main\" {}");
    for (text, fix) in [
        (r#"var["region"]"#, "write var.region"),
        ("each_key", "write each.key"),
        ("each.name", "write each.value.name"),
        ("path.modul", "Did you mean \"module\""),
        ("var.regoin", "Did you mean \"region\""),
        ("var.name", "write local.name"),
        ("locals.name", "write local.name"),
        ("a.b.id", "write data.a.b"),
        ("a.mian", "Did you mean \"a.main\""),
        ("a.main[0.5]", "whole number"),
    ] {
        let error = parse(text).and_then(|reference| config.root().module.check_reference(&reference)).unwrap_err();
        assert!(format!("{error} {:?}", error.hint).contains(fix), "{text}: {error:?}");
    }
}
