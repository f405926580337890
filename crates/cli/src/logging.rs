//! `TF_LOG`, `TF_LOG_CORE`, `TF_LOG_PROVIDER` and `TF_LOG_PATH`.

use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use log::{LevelFilter, Log, Metadata, Record};
use oxisol_context::Context;
use oxisol_os::Access;
use oxisol_syntax::Diagnostic;

/// The `log` crate takes one logger for the life of the process.
static LOGGER: OnceLock<Logger> = OnceLock::new();

struct Logger {
    core: LevelFilter,
    provider: LevelFilter,
    is_json: bool,
    file: Option<File>,
}

pub(crate) fn start(context: &Context) -> Result<(), Diagnostic> {
    let core = level(context, "TF_LOG_CORE");
    let provider = level(context, "TF_LOG_PROVIDER");
    if core.max(provider) == LevelFilter::Off {
        return Ok(());
    }
    let file = context.non_empty_variable("TF_LOG_PATH").map(|path| open(context, path)).transpose()?;
    let is_json = context.variable("TF_LOG").is_some_and(|text| text.eq_ignore_ascii_case("json"));
    if log::set_logger(LOGGER.get_or_init(|| Logger { core, provider, is_json, file })).is_ok() {
        log::set_max_level(core.max(provider));
    }
    log::info!("Oxisol {}", env!("CARGO_PKG_VERSION"));
    Ok(())
}

/// The level in the variable `name`, or else in `TF_LOG`.
fn level(context: &Context, name: &str) -> LevelFilter {
    match context.non_empty_variable(name).or(context.non_empty_variable("TF_LOG")) {
        // As in Terraform, any word that names no level turns everything on.
        Some(text) => text.parse().unwrap_or(LevelFilter::Trace),
        None => LevelFilter::Off,
    }
}

fn open(context: &Context, path: &str) -> Result<File, Diagnostic> {
    // Providers log secrets, so the file is private.
    let opened = Access::PrivateFile.options().create(true).append(true).open(context.resolve(path));
    opened.map_err(|error| Diagnostic::error("Cannot open the log", format!("TF_LOG_PATH is {path}: {error}.")))
}

impl Log for Logger {
    /// Other crates' records are left out: those of HTTP and TLS libraries hold credentials.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        match metadata.target() {
            target if target.starts_with("provider") => metadata.level() <= self.provider,
            target => target.starts_with("oxisol") && metadata.level() <= self.core,
        }
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let time = format!("{:.3}", jiff::Timestamp::now());
        let level = record.level();
        let target = record.target();
        let line = if self.is_json {
            let level = level.as_str().to_lowercase();
            let message = record.args().to_string();
            let entry =
                serde_json::json!({ "@level": level, "@message": message, "@module": target, "@timestamp": time });
            format!("{entry}\n")
        } else {
            format!("{time} [{level}] {target}: {}\n", record.args())
        };
        let _ = match self.file.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }

    fn flush(&self) {}
}
