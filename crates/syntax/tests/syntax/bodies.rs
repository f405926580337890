use oxisol_syntax::{Body, BodySchema, parse_file, parse_json_file};

use crate::{show_content, source};

fn body(text: &str) -> Body {
    let parse = if text.starts_with(['{', '[']) { parse_json_file } else { parse_file };
    let (body, diagnostics) = parse(&source(text));
    assert!(diagnostics.is_empty(), "{text}: {diagnostics}");
    body
}

fn read(body: &Body) -> String {
    let schema = BodySchema::new().required("name").optional(["size"]).block("disk", []).block("dynamic", ["type"]);
    let (content, diagnostics) = body.content(&schema);
    let errors =
        diagnostics.iter().map(|error| format!("{} {}", error.detail, error.hint.as_deref().unwrap_or_default()));
    if diagnostics.is_empty() { show_content(&content) } else { errors.collect::<String>().trim().to_owned() }
}

#[test]
fn a_schema_reads_both_syntaxes() {
    for (text, expected) in [
        ("\u{feff}name = 1\r\ndisk { a = 2 } # note\r\ndynamic b {}", "name=1 disk{a=2} dynamic:b{}"),
        (r#"{"//": 0, "name": 1, "disk": [{"a": 2}, {}], "disk": {"//": 0}}"#, "name=1 disk{a=2} disk{} disk{}"),
        (r#"[{"name": {"//": 1}}, {"disk": null}]"#, r#"name=(object "//" 1)"#),
        (r#"{"name": 1, "dynamic": [{"a": {}}, {"b": [{}, {}]}]}"#, "name=1 dynamic:a{} dynamic:b{} dynamic:b{}"),
        ("", r#"The argument "name" must be set here."#),
        ("nmae = 1", r#"There is no argument "nmae" here. Did you mean "name"?"#),
        (r#"{"name": 1, "disks": {}}"#, r#"There is no argument or block type "disks" here. Did you mean "disk"?"#),
        (r#"{"name": 1, "name": 2}"#, r#"The argument "name" is already set above. remove one of the two"#),
    ] {
        assert_eq!(read(&body(text)), expected, "{text}");
    }
}

#[test]
fn the_wrong_form_gets_its_fix() {
    for (text, phrase) in [
        ("name = 1\ndisk = {}", "with no equals sign"),
        ("name = 1\nsize {}", "with an equals sign"),
        ("name = 1\ndynamic {}", "write dynamic \"TYPE\" {"),
        ("name = 1\ndisk a {}", "takes 0 labels"),
        (r#"{"name": 1, "dynamic": {}}"#, "at least one property"),
        (r#"{"name": 1, "disk": 2}"#, "must be a JSON object"),
    ] {
        assert!(read(&body(text)).contains(phrase), "{text}");
    }
    assert_eq!(body("a = 1\nb {}").attributes().1[0].summary, "Unexpected \"b\" block");
}

#[test]
fn overrides_replace_attributes_and_whole_block_types() {
    let base = body("name = 1\nsize = 1\ndisk {}\ndisk {}\ndynamic other {}");
    assert_eq!(read(&base.merge(&body("size = 2\ndynamic disk {}"))), "name=1 size=2 dynamic:other{} dynamic:disk{}");
    let twice = base.merge(&body("dynamic disk {}")).merge(&body(r#"{"disk": {"a": 3}}"#));
    assert_eq!(read(&twice), "name=1 size=1 dynamic:other{} disk{a=3}");
    let (content, rest, diagnostics) = twice.partial_content(&BodySchema::new().optional(["size"]));
    assert!(diagnostics.is_empty());
    assert_eq!([show_content(&content), read(&rest)], ["size=1", "name=1 dynamic:other{} disk{a=3}"]);
}
