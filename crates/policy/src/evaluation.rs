//! Runs the policies' queries, on regorus.

use std::num::NonZeroU32;
use std::time::Duration;

use oxisol_model::Secrets;
use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, Value};
use serde_json::{Value as Json, json};

use crate::folder::{DATA, file_name};
use crate::{Outcome, PolicySet, RunFacts, Status, secrets};

/// For each policy.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const STEPS_BETWEEN_LOOKS: NonZeroU32 = NonZeroU32::new(1000).expect("it is not zero");
const MOST_MESSAGES: usize = 100;
/// In characters.
const LONGEST_MESSAGE: usize = 2000;

/// Holds one plan as the policies see it.
pub struct Evaluator {
    input: Value,
    secrets: Secrets,
    pub(crate) time_limit: Duration,
}

impl Evaluator {
    /// `plan` is what `show -json` prints. `secrets` are those that it does not mark as sensitive.
    pub fn new(plan: Json, run: &RunFacts, secrets: Secrets) -> Self {
        secrets::add_marked(&plan, &secrets);
        let mut input = json!({ "run": run });
        input["plan"] = plan;
        Self { input: input.into(), secrets, time_limit: TIME_LIMIT }
    }

    /// One outcome for each of the set's policies. Each is worked out only when it is asked for.
    pub fn evaluate<'a>(&'a self, set: &'a PolicySet) -> impl Iterator<Item = Outcome> + 'a {
        let engine = self.load(set);
        set.policies.iter().map(move |policy| match engine.clone().and_then(|engine| ask(engine, &policy.query)) {
            Ok(messages) if messages.is_empty() => Outcome { status: Status::Passed, messages },
            Ok(messages) => self.outcome(Status::Failed, messages),
            Err(why) => self.outcome(Status::Errored, vec![why]),
        })
    }

    fn load(&self, set: &PolicySet) -> Result<Engine, String> {
        let mut engine = Engine::new();
        // As in OPA, a built-in function that fails is undefined.
        engine.set_strict_builtin_errors(false);
        // What a policy prints would pass by the hiding of secrets.
        engine.set_gather_prints(true);
        let timer = ExecutionTimerConfig { limit: self.time_limit, check_interval: STEPS_BETWEEN_LOOKS };
        engine.set_execution_timer_config(timer);
        for (path, text) in &set.files {
            add_file(&mut engine, path, text)?;
        }
        engine.set_input(self.input.clone());
        Ok(engine)
    }

    fn outcome(&self, status: Status, mut messages: Vec<String>) -> Outcome {
        let left_out = messages.len().saturating_sub(MOST_MESSAGES);
        messages.truncate(MOST_MESSAGES);
        for message in &mut messages {
            // First, since a secret that was cut short would not be found.
            self.secrets.hide(message);
            if let Some((end, _)) = message.char_indices().nth(LONGEST_MESSAGE) {
                message.replace_range(end.., "...");
            }
        }
        if left_out > 0 {
            messages.push(format!("And {left_out} more."));
        }
        Outcome { status, messages }
    }
}

/// Parses a Rego module or a `data.json`, and evaluates nothing.
pub fn check_syntax(path: &str, text: &str) -> Result<(), String> {
    add_file(&mut Engine::new(), path, text)
}

fn add_file(engine: &mut Engine, path: &str, text: &str) -> Result<(), String> {
    let text = text.trim_start_matches('\u{feff}');
    if file_name(path) == DATA {
        let mut data: Json = serde_json::from_str(text).map_err(|error| format!("{path}: {error}."))?;
        // As in a bundle, the file's folders say where under `data` it lies.
        for folder in path.rsplit('/').skip(1) {
            data = json!({ folder: data });
        }
        return engine.add_data(data.into()).map_err(|error| format!("{path}: {error}"));
    }
    // HCP Terraform's own examples are in the older syntax. A module that fits neither gets the newer one's error.
    engine.set_rego_v0(false);
    let Err(error) = engine.add_policy(path.into(), text.into()) else { return Ok(()) };
    engine.set_rego_v0(true);
    engine.add_policy(path.into(), text.into()).map(drop).map_err(|_| error.to_string().trim().into())
}

/// The elements of the array that the query gives, as texts.
fn ask(mut engine: Engine, query: &str) -> Result<Vec<String>, String> {
    let results = engine.eval_query(query.into(), false).map_err(|error| error.to_string().trim().to_owned())?;
    let mut values = results.result.iter().flat_map(|result| &result.expressions).map(|it| &it.value);
    let value = match (values.next(), values.next()) {
        (None | Some(Value::Undefined), _) => {
            return Err(format!("The query {query} is undefined. Check the names of its package and its rule."));
        }
        (Some(value), None) => serde_json::to_value(value).map_err(|error| error.to_string())?,
        (Some(_), Some(_)) => Json::Null,
    };
    let Json::Array(elements) = value else { return Err(format!("The query {query} must give one array or set.")) };
    let as_text = |element: Json| element.as_str().map_or_else(|| element.to_string(), str::to_owned);
    Ok(elements.into_iter().map(as_text).collect())
}
