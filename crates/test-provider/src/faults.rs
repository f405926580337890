//! One operation: its lines in the log, and the faults injected into it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use oxisol_plugin::wire::Diagnostic;
use oxisol_value::Value;

use crate::Result;
use crate::provider::{Provider, Settings};
use crate::values::path;

pub(crate) struct Operation {
    /// None before the provider is configured, when there is no folder to log to.
    settings: Option<Settings>,
    /// Such as `create a`.
    title: String,
    faults: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

impl Operation {
    /// Carries out the faults that come before the work. `block` may have a `faults` argument.
    pub(crate) async fn begin(provider: &Provider, operation: &str, name: &str, block: &Value) -> Result<Self> {
        let settings = provider.settings().ok().cloned();
        let lines = settings.as_ref().map(|settings| settings.folder.lines("faults")).unwrap_or_default();
        let from_file = lines.iter().filter_map(|line| line.strip_prefix("* ").or(after_word(line, name)));
        let from_block = block.get("faults").map_or(&[][..], Value::children).iter().filter_map(Value::as_str);
        let faults: Vec<_> =
            from_file.chain(from_block).filter_map(|fault| after_word(fault, operation)).map(String::from).collect();
        let title = format!("{operation} {name}").trim_end().to_owned();
        let mut this = Self { settings, title, faults: faults.clone(), diagnostics: Vec::new() };
        this.log("begin")?;
        for fault in faults {
            match fault.split_once(' ').unwrap_or((&fault, "")) {
                ("error", _) => this.fail("Injected error"),
                ("exists", _) => this.fail("The object already exists"),
                ("warning", _) => this.report(Diagnostic::WARNING, "Injected warning"),
                ("crash", _) => {
                    eprintln!("panic: injected crash in {}\n\ngoroutine 1 [running]:", this.title);
                    std::process::exit(2);
                }
                ("delay", milliseconds) => {
                    let end = Instant::now() + Duration::from_millis(milliseconds.parse()?);
                    this.wait(provider, || Instant::now() >= end).await;
                }
                ("await", file) => {
                    let path = provider.settings()?.folder.0.join(file);
                    this.wait(provider, || path.exists()).await;
                }
                ("hang", _) => this.wait(provider, || false).await,
                ("partial" | "inconsistent" | "unstable" | "legacy" | "defer" | "remember", _) => {}
                _ => return Err(format!("there is no fault {fault:?}").into()),
            }
        }
        Ok(this)
    }

    pub(crate) fn has(&self, fault: &str) -> bool {
        self.faults.iter().any(|injected| injected == fault)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub(crate) fn fail(&mut self, summary: &str) {
        self.report(Diagnostic::ERROR, summary);
    }

    pub(crate) fn end(self) -> Result<Vec<Diagnostic>> {
        self.log(if self.has_failed() { "fail" } else { "end" })?;
        Ok(self.diagnostics)
    }

    fn report(&mut self, severity: i32, summary: &str) {
        let detail = format!("During {}.", self.title);
        self.diagnostics.push(Diagnostic { severity, summary: summary.into(), detail, attribute: Some(path("name")) });
    }

    async fn wait(&mut self, provider: &Provider, is_over: impl Fn() -> bool) {
        while !is_over() {
            if provider.is_stopped.load(Ordering::Relaxed) {
                return self.fail("Stopped");
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    fn log(&self, phase: &str) -> Result<()> {
        let Some(Settings { folder, label, .. }) = &self.settings else { return Ok(()) };
        let label = if label.is_empty() { String::new() } else { format!(" @{label}") };
        Ok(folder.append(&format!("{phase} {}{label}", self.title))?)
    }
}

fn after_word<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.strip_prefix(word)?.strip_prefix(' ')
}
