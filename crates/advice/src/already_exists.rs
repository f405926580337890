//! A create that fails because its object exists: the `import` block that would adopt the object.

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_engine::inspect::{Evaluation, FailedApply};
use oxisol_model::{Action, IdentitySchema, ResourceChange, Schema, StepKind};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Fix, quote, write_value};
use oxisol_value::Value;

use crate::missed_moves::name_of;
use crate::outline::changes_from;
use crate::suggestion::{addition_to_module, attach, laid_out};

/// The plugin protocol gives an error no kind, so a provider's words are the only sign. These are in lower case, and
/// have no spaces or underscores.
const SIGNS: [&str; 4] = ["alreadyexist", "alreadyownedbyyou", "existsexception", ".duplicate"];

pub(crate) fn add_fixes(apply: &FailedApply<'_>, diagnostics: &mut Diagnostics) {
    let evaluation = apply.evaluation();
    let mut failed_creates = HashMap::default();
    for step in apply.shortfall.failed.iter().filter(|step| step.kind == StepKind::Create) {
        if let Some(change) = changes_from(&apply.plan.changes, &step.address).first() {
            failed_creates.insert(step.address.to_string(), change);
        }
    }
    let deletes = apply.plan.changes.iter().filter(|change| change.action == Action::Delete);
    let destroyed_by_name: HashMap<_, _> =
        deletes.filter_map(|change| Some(((change.address.type_name(), name_of(&change.before)?), change))).collect();

    // Only a provider's errors have neither a code nor a hint.
    for error in diagnostics.iter_mut().filter(|it| it.is_error() && it.code.is_none() && it.hint.is_none()) {
        let Some(&change) = error.address.as_ref().and_then(|address| failed_creates.get(address)) else { continue };
        let object = apply.state.instance(&change.address).and_then(|instance| instance.current.as_ref());
        // Once the object is made, the words are about something else, as in the output of a provisioner.
        if !says_that_it_exists(error) || object.is_some_and(|object| object.is_tainted) {
            continue;
        }
        let namesake =
            name_of(&change.after).and_then(|name| destroyed_by_name.get(&(change.address.type_name(), name)));
        let fix = match (change.action, namesake) {
            (Action::Create, None) => import(change, error, evaluation),
            (Action::Create, Some(old)) => in_words(&format!(
                "this plan destroys {}, which has the same name. If that object still exists and is the one that you \
                 mean, add a moved block. Otherwise apply again once it is gone.",
                old.address
            )),
            (Action::DeleteThenCreate, _) => in_words("the old object may take a while to go. Apply again."),
            _ => in_words("the old object stays until the new one exists, so the two need different names."),
        };
        error.code = Some(Code::AlreadyExists);
        attach(&fix, error, &evaluation.config().sources, Some(evaluation));
    }
}

fn says_that_it_exists(error: &Diagnostic) -> bool {
    let words = format!("{}{}", error.summary, error.detail).to_lowercase().replace([' ', '_'], "");
    SIGNS.iter().any(|sign| words.contains(sign))
}

fn in_words(advice: &str) -> Fix {
    Fix::guess(advice, Vec::new())
}

/// It is a guess: the object may be someone else's, and only a provider's documentation says what its ids are.
fn import(change: &ResourceChange, error: &Diagnostic, evaluation: Evaluation<'_>) -> Fix {
    let graph = evaluation.graph();
    let block = graph.block_of(&change.address.resource).and_then(|id| graph.block(id));
    let key = block.and_then(|block| {
        let planned = evaluation.mark_secrets(&block.schema.block.mark_sensitive(&change.after));
        import_key(&planned, block.schema, error)
    });
    let advice = "if that object is yours to manage, import it, and check the plan before you apply.";
    let written = |key: &str| laid_out(&format!("import {{\nto = {}\n{key}\n}}", change.address), 0);
    match key {
        Some(key) => Fix::guess(advice, vec![addition_to_module(&written(&key), graph.config(), ROOT, "imports.tf")]),
        None => in_words(&format!(
            "{advice} The documentation of {} says what its id is.\n\n{}",
            change.address.type_name(),
            written("id = \"ID\"")
        )),
    }
}

/// The `id` or the `identity` argument, where the error or the planned object tells it.
fn import_key(planned: &Value, schema: &Schema, error: &Diagnostic) -> Option<String> {
    let quoted_id = error.summary.split_once("with the ID \"").and_then(|(_, rest)| rest.split_once('"'));
    if let Some((id, _)) = quoted_id {
        return Some(format!("id = {}", quote(id)));
    }
    if let Some(identity) = &schema.identity {
        return identity_key(planned, identity);
    }
    // Most types that are known by a name are imported by it too.
    let id = ["id", "name"].into_iter().find_map(|name| open_part(planned, name))?;
    Some(format!("id = {}", write_value(id)))
}

fn identity_key(planned: &Value, identity: &IdentitySchema) -> Option<String> {
    let required = identity.block.members().iter().filter(|member| member.required);
    let parts: Vec<_> =
        required.map(|member| Some((&member.name, open_part(planned, &member.name)?))).collect::<Option<_>>()?;
    let lines = parts.iter().map(|(name, value)| format!("{name} = {}", write_value(value))).join("\n");
    if parts.is_empty() { None } else { Some(format!("identity = {{\n{lines}\n}}")) }
}

/// An attribute that is known, and is no secret.
fn open_part<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    let value = object.get(name)?;
    let is_open = object.marks().is_empty() && value.deep_marks().is_empty();
    if is_open && value.is_wholly_known() && !value.is_null() { Some(value) } else { None }
}
