//! Text that people write.

use std::sync::Arc;

use oxisol_config::inputs::Assignments;
use oxisol_config::{RootModule, Snapshot};
use oxisol_context::Context;
use oxisol_lang::{Binding, ConstantScope, Environment, Runtime, evaluate_for_console};
use oxisol_model::{ProviderSource, Target, Version, VersionConstraints};
use oxisol_syntax::{Diagnostics, Sources, format, parse_expression};
use oxisol_value::{Type, Value};

/// What `fmt` writes is valid, and stays as it is.
pub(crate) fn native(input: &[u8]) -> Option<()> {
    let loaded = str::from_utf8(input).ok().and_then(|text| load(text, "main.tf", "terraform.tfvars"));
    // Comments need not be UTF-8.
    let reformat = |bytes: &[u8]| format(&*Sources::new().load("main.tf", bytes)?);
    let formatted = reformat(input).ok()?;
    assert_eq!(reformat(&formatted).as_ref(), Ok(&formatted));
    loaded
}

pub(crate) fn json(input: &[u8]) -> Option<()> {
    load(str::from_utf8(input).ok()?, "main.tf.json", "terraform.tfvars.json")
}

/// Reads one text as a module and as its variables. Each error has a place in it.
fn load(text: &str, module_name: &str, variables_name: &str) -> Option<()> {
    let sources = Arc::new(Sources::new());
    let mut found = Diagnostics::new();
    let mut files = Snapshot::default();
    files.insert(module_name, text);
    files.insert(variables_name, text);
    let root = found.absorb(RootModule::load(&files, sources.clone(), "."));
    let module = root.as_ref().map(|root| root.module.clone()).unwrap_or_default();
    found.absorb(Assignments::collect(&Context::new("/"), &files, &sources, &module, &[]));
    for span in found.iter().filter_map(|diagnostic| diagnostic.span) {
        assert!(text.get(span.range()).is_some(), "{found}");
    }
    root.map(drop)
}

/// Reaches the parsers inside functions too: YAML, CSV, patterns, formats and times.
pub(crate) fn expression(input: &[u8]) -> Option<()> {
    // Without the functions that read files.
    let text = str::from_utf8(input).ok().filter(|text| !text.contains("file") && !text.contains("templatestring"))?;
    let runtime = Runtime::new(&Context::new("/"), Environment::for_validate(), Arc::new(Sources::new()));
    let unknowns = Value::object([("s", Value::unknown(Type::String)), ("d", Value::dynamic())]);
    let scope = Binding { parent: &ConstantScope::with_functions(&runtime), name: "local", value: unknowns };
    let parsed = parse_expression(&runtime.sources.insert("test", text)).ok()?;
    evaluate_for_console(&parsed, &scope).ok().map(drop)
}

/// An address that is printed reads back as itself.
pub(crate) fn address(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    if let Ok(version) = Version::parse(text) {
        assert_eq!(Version::parse(&version.to_string()), Ok(version));
    }
    if let Ok(constraints) = VersionConstraints::parse(text) {
        assert!(VersionConstraints::parse(&constraints.to_string()).is_ok());
    }
    if let Ok(source) = ProviderSource::parse(text) {
        assert_eq!(ProviderSource::parse(&source.to_string()), Ok(source));
    }
    let target = Target::parse(text).ok()?;
    assert_eq!(Target::parse(&target.to_string()), Ok(target));
    Some(())
}
