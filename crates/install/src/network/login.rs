//! The tokens that `login` stores and `logout` removes.

use std::fs;
use std::io::Write;

use oxisol_context::Context;
use oxisol_syntax::Diagnostic;
use serde_json::{Map, Value as Json, json};

use super::Network;
use super::hosts::settings;
use crate::Result;
use crate::cli_config::{host_key, settings_folder};
use crate::files::{self, failure, optional};

const CREDENTIALS_FILE: &str = "credentials.tfrc.json";

/// Says where the token went.
pub fn store_token(context: &Context, host: &str, token: &str) -> Result<String> {
    let entry = json!({ "token": token });
    match Network::new(&settings(context)?).run_helper("store", host, &entry.to_string())? {
        Some(_) => Ok("the credentials helper".into()),
        None => replace_entry(context, host, Some(entry)).map(|(place, _)| place),
    }
}

pub struct Forgotten {
    pub was_stored: bool,
    /// The environment or another file still gives a token.
    pub remains: bool,
}

pub fn forget_token(context: &Context, host: &str) -> Result<Forgotten> {
    let (_, was_in_file) = replace_entry(context, host, None)?;
    let config = settings(context)?;
    let network = Network::new(&config);
    let has_helper = network.run_helper("forget", host, "")?.is_some();
    Ok(Forgotten { was_stored: was_in_file || has_helper, remains: network.token(host)?.is_some() })
}

/// Gives the file's name, and whether it had an entry for the host. All else in it is kept.
fn replace_entry(context: &Context, host: &str, entry: Option<Json>) -> Result<(String, bool)> {
    const SUMMARY: &str = "Cannot update the stored tokens";
    let folder = settings_folder(context).ok_or_else(|| Diagnostic::error(SUMMARY, "HOME is not set."))?;
    let path = folder.join(CREDENTIALS_FILE);
    let text = optional(fs::read_to_string(&path)).map_err(failure(SUMMARY, &path))?.unwrap_or_default();
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let damaged = || Diagnostic::error(SUMMARY, format!("{} is not a JSON object of credentials.", path.display()));
    let mut file: Map<String, Json> = serde_json::from_str(text).map_err(|_| damaged())?;
    let hosts = file.entry("credentials").or_insert_with(|| json!({})).as_object_mut().ok_or_else(damaged)?;
    let count = hosts.len();
    hosts.retain(|name, _| host_key(name) != host);
    let had_entry = hosts.len() < count;
    if had_entry || entry.is_some() {
        hosts.extend(entry.map(|entry| (host.to_owned(), entry)));
        let write = || {
            let path = optional(path.canonicalize())?.unwrap_or(path.to_path_buf());
            // Only its owner can read a temporary file.
            let mut new = tempfile::NamedTempFile::new_in(files::create_parent(&path)?)?;
            writeln!(new, "{:#}", Json::Object(file))?;
            new.persist(&path).map(drop).map_err(|error| error.error)
        };
        write().map_err(failure(SUMMARY, &path))?;
    }
    Ok((path.display().to_string(), had_entry))
}
