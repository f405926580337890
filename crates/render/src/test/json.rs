//! The messages of `test -json`.

use oxisol_model::{ProviderSource, RunProduct, TestEvent};
use serde_json::{Map, Value, json};

use super::{TestSummary, TestView, left_behind, word};
use crate::text::plural;
use crate::{Error, JsonStream, Level, json as documents};

/// A message's file and run.
struct About<'a> {
    stream: &'a JsonStream,
    file: &'a str,
    run: Option<&'a str>,
}

impl About<'_> {
    fn fields(&self) -> Vec<(&str, Value)> {
        let run = self.run.map(|run| ("@testrun", run.into()));
        [("@testfile", self.file.into())].into_iter().chain(run).collect()
    }

    fn send(&self, level: Level, kind: &str, text: &str, body: Value) {
        let mut fields = self.fields();
        fields.push((kind, body));
        self.stream.message(level, kind, text, &fields);
    }

    fn progress(&self, words: &str, mut body: Value) {
        body["path"] = self.file.into();
        let Some(run) = self.run else {
            return self.send(Level::Info, "test_file", &format!("{}... {words}", self.file), body);
        };
        body["run"] = run.into();
        self.send(Level::Info, "test_run", &format!("  \"{run}\"... {words}"), body);
    }
}

impl TestView<'_> {
    pub fn stream(&self, stream: &JsonStream, event: TestEvent<'_>) -> Result<(), Error> {
        let about = |file, run| About { stream, file, run };
        match event {
            TestEvent::FileStarted { file } => {
                about(file, None).progress("in progress", json!({"progress": "starting"}))
            }
            TestEvent::RunStarted { file, run } => {
                about(file, Some(run)).progress("in progress", json!({"progress": "starting", "elapsed": 0}));
            }
            TestEvent::RunFinished { file, result, product } => {
                let about = about(file, Some(&result.name));
                about.progress(word(result.status), json!({"progress": "complete", "status": result.status.as_str()}));
                stream.diagnostics(&self.shown(&result.diagnostics), self.sources, &about.fields());
                if self.is_verbose
                    && let Some(product) = product
                {
                    let (kind, text, body) = self.product(product)?;
                    about.send(Level::Info, kind, text, body.into());
                }
            }
            TestEvent::CleanupStarted { file } => {
                about(file, None).progress("tearing down", json!({"progress": "teardown"}));
            }
            TestEvent::DestroyStarted { file, run } => {
                about(file, Some(run)).progress("tearing down", json!({"progress": "teardown", "elapsed": 0}));
            }
            TestEvent::DestroyFinished { file, run, diagnostics, left } => {
                let about = about(file, Some(run));
                let left: Vec<_> = left.managed_instances().map(|it| json!({"instance": it.to_string()})).collect();
                if !left.is_empty() {
                    about.send(
                        Level::Error,
                        "test_cleanup",
                        &left_behind(file, run),
                        json!({"failed_resources": left}),
                    );
                }
                stream.diagnostics(&self.shown(diagnostics), self.sources, &about.fields());
            }
            TestEvent::FileFinished(result) => {
                let about = about(&result.path, None);
                about.progress(word(result.status), json!({"progress": "complete", "status": result.status.as_str()}));
                stream.diagnostics(&self.shown(&result.diagnostics), self.sources, &about.fields());
            }
        }
        Ok(())
    }

    /// Parts of what `show -json` and `providers schema -json` print, under the names that tests give them.
    fn product(&self, product: RunProduct<'_>) -> Result<(&'static str, &'static str, Map<String, Value>), Error> {
        let mut document = Vec::new();
        let mut schemas = Vec::new();
        let mut body = Map::new();
        let mut copy = |document: &[u8], parts: &[(&str, &str)]| {
            let mut document: Value = serde_json::from_slice(document).map_err(std::io::Error::from)?;
            let part =
                |(name, pointer): &(&str, &str)| Some(((*name).to_owned(), document.pointer_mut(pointer)?.take()));
            body.extend(parts.iter().filter_map(part));
            Ok::<_, Error>(())
        };
        let (kind, text, providers): (_, _, Vec<&ProviderSource>) = match product {
            RunProduct::Plan(plan) => {
                documents::write_plan(&mut document, plan, b"{}", self.catalog)?;
                let parts = [
                    ("plan_format_version", "/format_version"),
                    ("output_changes", "/output_changes"),
                    ("resource_changes", "/resource_changes"),
                    ("resource_drift", "/resource_drift"),
                    ("relevant_attributes", "/relevant_attributes"),
                ];
                copy(&document, &parts)?;
                ("test_plan", "The run's plan", plan.changes.iter().map(|it| &it.provider.source).collect())
            }
            RunProduct::State(state) => {
                documents::write_state(&mut document, state, self.catalog)?;
                let parts = [
                    ("state_format_version", "/format_version"),
                    ("root_module", "/values/root_module"),
                    ("outputs", "/values/outputs"),
                ];
                copy(&document, &parts)?;
                ("test_state", "The run's state", state.resources.values().map(|it| &it.provider.source).collect())
            }
        };
        documents::write_provider_schemas(&mut schemas, providers, self.catalog)?;
        copy(&schemas, &[("provider_format_version", "/format_version"), ("provider_schemas", "/provider_schemas")])?;
        Ok((kind, text, body))
    }
}

impl JsonStream {
    /// Each file with the names of its runs.
    pub fn test_abstract<'a>(&self, files: impl IntoIterator<Item = (&'a str, Vec<&'a str>)>) {
        let mut count = 0;
        let entry = |(file, runs): (&str, Vec<&str>)| {
            count += runs.len();
            (file.to_owned(), if runs.is_empty() { Value::Null } else { runs.into() })
        };
        let files: Map<_, _> = files.into_iter().map(entry).collect();
        let text = format!("Found {} file{} and {count} run block{}", files.len(), plural(files.len()), plural(count));
        self.message(Level::Info, "test_abstract", &text, &[("test_abstract", files.into())]);
    }

    pub fn test_summary(&self, summary: &TestSummary) {
        let TestSummary { status, passed, failed, errored, skipped } = summary;
        let body = json!({"status": status.as_str(), "passed": passed, "failed": failed, "errored": errored, "skipped": skipped});
        self.message(Level::Info, "test_summary", &summary.to_string(), &[("test_summary", body)]);
    }
}
