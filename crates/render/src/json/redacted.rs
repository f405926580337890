//! The document from which Terraform and OpenTofu draw a plan that a server holds: the changes without their secrets,
//! and the schemas that they need.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use oxisol_model::{Mode, OutputChange, Plan, ProviderCatalog, ResourceChange, Schema, Secrets, Storable};
use oxisol_value::{Marks, Path, Type, Value};

use super::Json;
use crate::plan::{is_listed, listed_drift};
use crate::redactor::Redactor;
use crate::schemas::{Schemas, marked_versions};
use crate::{Error, Style};

/// `also_secret` is hidden too, wherever it turns up.
pub fn write_redacted_plan(
    out: &mut dyn Write,
    plan: &Plan,
    also_secret: &[String],
    catalog: &dyn ProviderCatalog,
) -> Result<(), Error> {
    let mut schemas = Schemas::new(catalog);
    let redactor = Redactor::of_plan(plan, catalog, Style::default());
    let secrets = redactor.secrets();
    for text in also_secret {
        secrets.add_text(text);
    }
    let mut used: BTreeMap<String, [BTreeMap<_, _>; 2]> = BTreeMap::new();
    let mut json = Json::default();
    json.object(|json| -> Result<(), Error> {
        json.key("plan_format_version").string("1.2");
        let mut change = |json: &mut Json, change: &ResourceChange| -> Result<(), Error> {
            let name = &change.address.resource.name;
            let schema = schemas.get(&change.provider.source, name)?;
            let [before, after] = redact(with_copies_marked(marked_versions(change, &schema), &schema), secrets);
            let before_identity = None;
            let after_identity = None;
            let change = ResourceChange { before, after, before_identity, after_identity, ..change.clone() };
            json.object(|json| json.resource_change(&change, &schema));
            let of_provider = used.entry(change.provider.source.to_string()).or_default();
            of_provider[usize::from(name.mode == Mode::Data)].insert(name.type_name.clone(), schema);
            Ok(json.spill(out)?)
        };
        json.list("resource_drift", listed_drift(plan), &mut change)?;
        json.list("resource_changes", plan.changes.iter().filter(|change| is_listed(change)), &mut change)?;
        json.map("output_changes", &plan.outputs, |json, output| {
            let versions = [&output.before, &output.after].map(|version| Value::clone(version));
            let sensitive = output.sensitive || versions.iter().any(|version| secrets.shown_within(version));
            let marked = versions.map(|it| if sensitive { it.with_marks(Marks::SENSITIVE) } else { it });
            let [before, after] = redact(marked, secrets);
            json.output_change(&OutputChange { action: output.action, before, after, sensitive });
        });
        json.relevant_attributes(out, plan)?;
        json.key("provider_format_version").string("1.0");
        json.map("provider_schemas", used, |json, [managed, data]| {
            json.object(|json| {
                json.map("resource_schemas", managed, |json, schema| json.schema(&schema));
                json.map("data_source_schemas", data, |json, schema| json.schema(&schema));
            });
        });
        Ok(())
    })?;
    Ok(json.finish(out)?)
}

/// A computed attribute that repeats another gets that one's marks.
fn with_copies_marked(versions: [Value; 2], schema: &Schema) -> [Value; 2] {
    if !versions.iter().any(|version| version.deep_marks().is_sensitive()) {
        return versions;
    }
    let mut paths = Vec::new();
    let store = schema.block.member("store").and_then(|member| member.nested_block());
    if let Some(output) = store.and_then(|store| store.block.member("output"))
        && output.is_copy_of_secret(&versions.iter().filter_map(|version| version.get("store")).collect::<Vec<_>>())
    {
        paths.push(Path::new().attribute("store").attribute("output"));
    }
    for member in schema.block.members().iter().filter(|member| member.computed) {
        let root = Path::new().attribute(member.name.clone());
        if member.is_copy_of_secret(&versions.each_ref()) {
            paths.push(root.clone());
        }
        for version in &versions {
            let Some(copy) = version.get(&member.name).filter(|copy| !copy.children().is_empty()) else { continue };
            let originals =
                version.children().iter().filter(|it| it.deep_marks().is_sensitive() && it.eq_unmarked(copy));
            let inner = originals.flat_map(|original| original.marked_paths(Marks::SENSITIVE));
            paths.extend(inner.map(|path| path.steps().iter().fold(root.clone(), |all, step| all.join(step.clone()))));
        }
    }
    versions.map(|version| version.with_marks_at(&paths, Marks::SENSITIVE))
}

/// What is secret in either version is hidden in both.
fn redact(versions: [Value; 2], secrets: &Secrets) -> [Storable; 2] {
    let versions = versions.map(|version| secrets.mark(&version));
    let paths = versions.each_ref().map(|version| version.marked_paths(Marks::SENSITIVE)).concat();
    let mut seen = HashMap::new();
    versions.map(|version| {
        let hidden = hide(&version.with_marks_at(&paths, Marks::SENSITIVE), &mut seen);
        Storable::sensitive_at(&hidden, &hidden.marked_paths(Marks::SENSITIVE))
    })
}

/// Equal secrets get equal stand-ins, since readers compare them to tell whether an attribute changes.
fn hide(value: &Value, seen: &mut HashMap<Value, usize>) -> Value {
    if !value.deep_marks().is_sensitive() || value.is_null() || !value.is_known() {
        return value.clone();
    }
    if value.marks().is_sensitive() {
        let next = seen.len();
        let number = seen.entry(value.unmarked_deep()).or_insert(next);
        return stand_in(value.ty(), &format!("(sensitive {number})").as_str().into()).with_marks(Marks::SENSITIVE);
    }
    // A stand-in has another type than its neighbours.
    match value.entries() {
        Some(entries) => Value::object(entries.iter().map(|(name, child)| (name.clone(), hide(child, seen)))),
        None => Value::tuple(value.children().iter().map(|child| hide(child, seen)).collect()),
    }
}

/// Has the shape that readers expect, and tells neither the keys nor the size of a collection.
fn stand_in(ty: &Type, text: &Value) -> Value {
    match ty {
        Type::List(element) | Type::Set(element) => Value::tuple(vec![stand_in(element, text)]),
        Type::Map(element) => Value::object([("key", stand_in(element, text))]),
        Type::Tuple(elements) => Value::tuple(elements.iter().map(|element| stand_in(element, text)).collect()),
        Type::Object(object) => Value::object(object.iter().map(|(name, ty)| (name.clone(), stand_in(ty, text)))),
        _ => text.clone(),
    }
}
