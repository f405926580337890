//! The `store` block of `terraform_data`, which copies a write-only `input` into the state.
//!
//! The block adds an attribute to every `terraform_data` object. A configuration can use a whole object as a value, as
//! in `triggers_replace = terraform_data.a`, and would then see a change. So the schema has the block only in a project
//! whose configuration or state has one. This file wraps [`super::data`], which works on objects without it.

use bytes::Bytes;
use oxisol_config::Config;
use oxisol_model::{
    Attributes, BlockSchema, Member, Mode, Nested, Nesting, PlannedObject, Problem, ResourceName, Schema, State,
    StoredObject,
};
use oxisol_syntax::BodySchema;
use oxisol_value::{Marks, Path, Type, Value, json};

use super::data;

const STORE: &str = "store";
const OUTPUTS: [&str; 2] = ["output", "sensitive_output"];
/// The private data of a plan that keeps the stored value. An ephemeral input may differ by the time of the apply, which
/// must keep that value all the same.
const KEEPS_VALUE: Bytes = Bytes::from_static(b"keeps the stored value");

pub(super) fn schema() -> Schema {
    let block = BlockSchema::new(vec![
        Member { write_only: true, ..Member::attribute("input", Type::Dynamic).optional() },
        Member::attribute("output", Type::Dynamic).computed(),
        Member::attribute("replace", Type::Bool).optional(),
        Member::attribute("sensitive", Type::Bool).optional(),
        Member { sensitive: true, ..Member::attribute("sensitive_output", Type::Dynamic).computed() },
        Member::attribute("version", Type::Dynamic).optional(),
    ]);
    let mut members = data::schema().block.members().to_vec();
    members.push(Member::block(STORE, Nested { nesting: Nesting::Single, block, min_items: 0, max_items: 0 }));
    Schema { block: BlockSchema::new(members), ..Schema::default() }
}

fn is_data(name: &ResourceName) -> bool {
    name.mode == Mode::Managed && name.type_name == "terraform_data"
}

pub(super) fn is_in_config(config: &Config) -> bool {
    let syntax = BodySchema::new().block(STORE, []).block("dynamic", ["type"]);
    let resources = config.modules.iter().flat_map(|node| node.module.resources.values());
    resources.filter(|resource| is_data(&resource.name)).any(|resource| {
        let (content, ..) = resource.body.partial_content(&syntax);
        content.blocks.iter().any(|block| *block.effective_kind() == STORE)
    })
}

/// A null counts too: Terraform 1.16 wrote it, and so the values that came from whole objects have it as well.
pub(super) fn is_in_state(state: &State) -> bool {
    let resources = state.resources.iter().filter(|(address, _)| is_data(&address.name));
    let instances = resources.flat_map(|(_, resource)| resource.instances.values());
    instances.flat_map(|instance| instance.objects()).any(|(_, object)| is_in_object(object))
}

fn is_in_object(object: &StoredObject) -> bool {
    let text = match &object.attributes {
        Attributes::Json { text, .. } => str::from_utf8(text).unwrap_or_default(),
        Attributes::Decoded { value, .. } => return value.get(STORE).is_some(),
        Attributes::Flat(_) => return false,
    };
    // The search spares most objects the parsing.
    if !text.contains("\"store\"") {
        return false;
    }
    let mut is_found = false;
    let mut reader = json::Reader::new(text);
    // An object that cannot be read is reported where it is used.
    let _ = reader.require(b'{').and_then(|()| {
        reader.members(|reader, name| {
            is_found |= name == STORE;
            reader.skip_value().map(drop)
        })
    });
    is_found
}

fn attribute<'v>(object: &'v Value, name: &str) -> &'v Value {
    object.get(name).unwrap_or(const { &Value::NULL })
}

fn with_attribute(object: &Value, name: &str, value: Value) -> Value {
    let Some(entries) = object.entries() else { return object.clone() };
    let others = entries.iter().filter(|(other, _)| *other != name).map(|(name, value)| (name.clone(), value.clone()));
    Value::object(others.chain([(name.into(), value)])).with_marks(object.marks())
}

fn without_store(object: &Value) -> Value {
    let Some(entries) = object.entries() else { return object.clone() };
    Value::object(entries.iter().filter(|(name, _)| *name != STORE).map(|(name, value)| (name.clone(), value.clone())))
}

/// For an object that came from an import or a move.
pub(super) fn with_empty_store(schema: &Schema, object: Value) -> Value {
    match schema.block.member(STORE) {
        Some(member) => with_attribute(&object, STORE, member.empty_value()),
        None => object,
    }
}

pub(super) fn is_in(object: &Value) -> bool {
    object.get(STORE).is_some()
}

/// The value in whichever of the two outputs holds it.
fn stored_value(store: &Value) -> &Value {
    let open = attribute(store, "output");
    if open.is_null() { attribute(store, "sensitive_output") } else { open }
}

pub(super) fn validate(config: &Value) -> Vec<Problem> {
    let store = attribute(config, STORE);
    let refuse = |name: &str| Problem {
        path: Some(Path::new().attribute(STORE).attribute(name)),
        ..Problem::error("Read-only attribute", format!("terraform_data sets \"{name}\" itself."))
    };
    OUTPUTS.into_iter().filter(|name| !attribute(store, name).is_null()).map(refuse).collect()
}

/// `planned_private` is empty, except during an apply.
pub(super) fn plan(prior: &Value, proposed: &Value, config: &Value, planned_private: &[u8]) -> PlannedObject {
    let mut planned = data::plan(&without_store(prior), without_store(proposed));
    let old = attribute(prior, STORE);
    let configured = attribute(config, STORE);
    let mut store = attribute(proposed, STORE).clone();
    if store.entries().is_some() {
        let value = if planned_private == KEEPS_VALUE || keeps_value(old, configured) {
            planned.object.private = KEEPS_VALUE;
            stored_value(old).clone()
        } else if attribute(configured, "version").is_wholly_known() {
            Value::unknown(type_to_plan(attribute(configured, "input").ty()))
        } else {
            // The version may turn out the same, and the old value may have another type than the input.
            Value::dynamic()
        };
        store = with_outputs(&with_attribute(&store, "input", Value::NULL), value);

        let replace = attribute(configured, "replace");
        if !prior.is_null() && (replace.as_bool() == Some(true) || !replace.is_known()) {
            // The engine leaves out the paths at which nothing changes.
            planned.requires_replace.extend(OUTPUTS.map(|name| Path::new().attribute(STORE).attribute(name)));
        }
    }
    planned.object.value = with_attribute(&planned.object.value, STORE, store);
    planned
}

/// An object's type has the names of its attributes, which are part of an input that no plan may hold.
fn type_to_plan(input: &Type) -> Type {
    let mut innermost = input;
    while let Some(element) = innermost.element() {
        innermost = element;
    }
    if innermost.is_primitive() { input.clone() } else { Type::Dynamic }
}

fn keeps_value(old: &Value, configured: &Value) -> bool {
    if old.is_null() {
        return false;
    }
    let version = attribute(configured, "version");
    if !version.is_null() {
        return version == attribute(old, "version");
    }
    let input = attribute(configured, "input");
    input == stored_value(old) || (input.is_null() && stored_value(old).is_null())
}

/// Puts the value into the output that the `sensitive` argument picks.
fn with_outputs(store: &Value, value: Value) -> Value {
    let sensitive = attribute(store, "sensitive");
    let outputs = match sensitive.as_bool() {
        _ if !sensitive.is_known() => [Value::dynamic(), Value::dynamic()],
        Some(true) => [Value::NULL, value],
        _ => [value, Value::NULL],
    };
    let mut store = store.clone();
    for (name, output) in OUTPUTS.into_iter().zip(outputs) {
        store = with_attribute(&store, name, output);
    }
    store
}

pub(super) fn apply(planned: &Value, config: &Value) -> Value {
    let mut store = attribute(planned, STORE).clone();
    if !store.is_wholly_known() {
        store = with_outputs(&store, attribute(attribute(config, STORE), "input").clone());
    }
    with_attribute(&data::apply(without_store(planned)), STORE, store)
}

/// Makes the input sensitive as a whole if any of it is sensitive or ephemeral. The state has only a null in its place,
/// but keeps the mark, from which [`oxisol_model::Secrets`] knows to hide the output.
pub(crate) fn with_secret_input_marked(config: Value) -> Value {
    let store = attribute(&config, STORE);
    let input = attribute(store, "input");
    if input.deep_marks().is_empty() {
        return config;
    }
    with_attribute(&config, STORE, with_attribute(store, "input", input.clone().with_marks(Marks::SENSITIVE)))
}

pub(crate) fn has_secret_input(object: &Value) -> bool {
    attribute(attribute(object, STORE), "input").marks().is_sensitive()
}

pub(crate) fn is_input_path(path: &Path) -> bool {
    *path == Path::new().attribute(STORE).attribute("input")
}

/// Gives `ignore_changes` an old input to keep. It would otherwise keep the null in the state, and so empty the store.
pub(crate) fn with_stored_input(object: Value) -> Value {
    let store = attribute(&object, STORE);
    if store.is_null() {
        return object;
    }
    with_attribute(&object, STORE, with_attribute(store, "input", stored_value(store).clone()))
}
