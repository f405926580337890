//! `TF_LOG`, `TF_LOG_CORE`, `TF_LOG_PROVIDER` and `TF_LOG_PATH`.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use log::{LevelFilter, Log, Metadata, Record};
use oxisol_syntax::Diagnostic;

struct Logger {
    core: LevelFilter,
    provider: LevelFilter,
    is_json: bool,
    file: Option<File>,
}

pub(crate) fn start() -> Result<(), Diagnostic> {
    let setting = |name| env::var(name).ok().filter(|text| !text.is_empty());
    let general = setting("TF_LOG");
    // As in Terraform, any word that names no level turns everything on.
    let level = |name| {
        let text = setting(name).or_else(|| general.clone());
        text.map_or(LevelFilter::Off, |text| text.parse().unwrap_or(LevelFilter::Trace))
    };
    let (core, provider) = (level("TF_LOG_CORE"), level("TF_LOG_PROVIDER"));
    if core.max(provider) == LevelFilter::Off {
        return Ok(());
    }
    // Providers log secrets, so the file is private.
    let open = |path: String| {
        let opened = File::options().create(true).append(true).mode(0o600).open(&path);
        opened.map_err(|error| Diagnostic::error("Cannot open the log", format!("TF_LOG_PATH is {path}: {error}.")))
    };
    let file = setting("TF_LOG_PATH").map(open).transpose()?;
    let is_json = general.is_some_and(|text| text.eq_ignore_ascii_case("json"));
    if log::set_logger(Box::leak(Box::new(Logger { core, provider, is_json, file }))).is_ok() {
        log::set_max_level(core.max(provider));
    }
    log::info!("Oxisol {}", env!("CARGO_PKG_VERSION"));
    Ok(())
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
        let (time, level, target) = (format!("{:.3}", jiff::Timestamp::now()), record.level(), record.target());
        let line = if self.is_json {
            let (level, message) = (level.as_str().to_lowercase(), record.args().to_string());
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
