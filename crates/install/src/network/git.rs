//! Modules in git repositories, by the system's `git`, so that the user's keys and helpers apply.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use oxisol_context::Context;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::http::{DOWNLOAD_RETRY_VARIABLE, Failure, with_retries};
use super::packages::Request;
use crate::Result;
use crate::files::optional;
use crate::modules::source::{split_prefix, without_secrets};

/// Set when Oxisol runs in a git hook, and about that hook's repository.
const REPOSITORY_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub(super) fn clone(context: &Context, mut request: Request<'_>, target: &Path) -> Result<()> {
    let revision = request.take("ref");
    let depth = request.take("depth");
    let key = request.take("sshkey");
    let mut url = request.url();
    // Azure DevOps allows spaces in a project's name. git decodes a URL, but passes a web address to curl as it is.
    if url.contains("://") {
        url = url.replace(' ', "%20");
    }
    // These two transports run whatever the address says.
    if url.starts_with('-') || matches!(split_prefix(&url).0, Some("ext" | "fd")) {
        return Err(request.error("this is not the address of a repository."));
    }
    if revision.as_ref().is_some_and(|revision| revision.starts_with('-')) {
        return Err(request.error("a ref cannot start with a dash."));
    }
    let depth = depth.and_then(|depth| depth.parse::<u32>().ok()).filter(|depth| *depth > 0);
    let depth = depth.map(|depth| format!("--depth={depth}"));
    let key =
        key.map(|key| key_file(&key)).transpose().map_err(|error| request.error(format!("the sshkey: {error}.")))?;

    // On a terminal git may ask for a password, and two questions at once could not be answered.
    static TERMINAL: Mutex<()> = Mutex::new(());
    let _terminal = if io::stdin().is_terminal() { Some(TERMINAL.lock()) } else { None };
    let git = |arguments: &[&str]| {
        let output = run(context, target, key.as_ref(), arguments);
        let output = output.map_err(|error| request.error(format!("git cannot be run: {error}.")))?;
        if output.status.success() {
            return Ok(());
        }
        let complaint = hide(String::from_utf8_lossy(&output.stderr).trim(), &url);
        let error = request.error(format!("git failed.\n{complaint}"));
        // git's status does not tell a passing failure from a lasting one, so any failure on a network is retried.
        let needs_network = matches!(arguments[0], "clone" | "fetch" | "submodule") && !url.starts_with("file://");
        let was_killed = output.status.code().is_none();
        Err(if needs_network && !was_killed { Failure::Transient(error, None) } else { Failure::Final(error) })
    };
    with_retries(context, DOWNLOAD_RETRY_VARIABLE, || {
        let emptied = optional(fs::remove_dir_all(target)).and_then(|_| fs::create_dir_all(target));
        emptied.map_err(|error| request.error(format!("{error}.")))?;
        check_out(&git, &url, depth.as_deref(), revision.as_deref())?;
        if target.join(".gitmodules").exists() {
            git(&[&["submodule", "--quiet", "update", "--init", "--recursive"], depth.as_deref().as_slice()].concat())?;
        }
        Ok(())
    })
}

/// `git` runs in an empty folder, and `depth` is a flag for it.
fn check_out(
    git: &impl Fn(&[&str]) -> Result<(), Failure>,
    url: &str,
    depth: Option<&str>,
    revision: Option<&str>,
) -> Result<(), Failure> {
    match (depth, revision) {
        // A shallow clone takes only a branch or a tag, so a commit is fetched by itself.
        (Some(depth), Some(commit)) if commit.len() >= 40 && commit.chars().all(|c| c.is_ascii_hexdigit()) => {
            git(&["init", "--quiet"])?;
            git(&["remote", "add", "--", "origin", url])?;
            git(&["fetch", "--quiet", depth, "origin", commit])?;
            git(&["checkout", "--quiet", commit, "--"])
        }
        (Some(depth), Some(name)) => git(&["clone", "--quiet", depth, &format!("--branch={name}"), "--", url, "."]),
        (Some(depth), None) => git(&["clone", "--quiet", depth, "--", url, "."]),
        (None, Some(revision)) => {
            git(&["clone", "--quiet", "--", url, "."])?;
            git(&["checkout", "--quiet", revision, "--"])
        }
        (None, None) => git(&["clone", "--quiet", "--", url, "."]),
    }
}

/// Readable by its owner only.
fn key_file(encoded: &str) -> io::Result<NamedTempFile> {
    // A query reads a plus sign as a space.
    let key = BASE64_STANDARD.decode(encoded.replace(' ', "+")).map_err(|_| io::Error::other("it is not base64"))?;
    let mut file = NamedTempFile::new()?;
    file.write_all(&key).map(|()| file)
}

fn run(context: &Context, folder: &Path, key: Option<&NamedTempFile>, arguments: &[&str]) -> io::Result<Output> {
    let mut command = context.command("git");
    command.current_dir(folder).args(arguments).stdin(Stdio::null());
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    if let Some(key) = key {
        let ssh = context.non_empty_variable("GIT_SSH_COMMAND").unwrap_or("ssh");
        command.env("GIT_SSH_COMMAND", format!("{ssh} -i \"$OXISOL_SSH_KEY\"")).env("OXISOL_SSH_KEY", key.path());
    }
    command.output()
}

/// git may repeat the address, with the token in it.
fn hide(message: &str, url: &str) -> String {
    let mut message = message.replace(url, &without_secrets(url));
    let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
    if url.starts_with("http")
        && let Some((login, _)) = authority.rsplit_once('@')
    {
        // It may also show the user alone, which can be the token too.
        for secret in [login].into_iter().chain(login.split(':')) {
            message = message.replace(&format!("//{secret}@"), "//");
        }
    }
    message
}
