//! Running scripts: each is uploaded, run, and then emptied.

use russh::{ChannelMsg, Pty};

use crate::connect::Connection;
use crate::job::{Updates, tell};
use crate::{Error, Platform, Update, scp};

/// Scripts often hold secrets, and their folder is usually shared.
const SCRIPT_MODE: u32 = 0o700;
/// Output that never ends its line is shown in pieces.
const LONGEST_LINE: usize = 64 * 1024;

pub(crate) async fn run_all(
    connection: &Connection,
    scripts: Vec<Vec<u8>>,
    pattern: &str,
    updates: &Updates,
) -> Result<(), Error> {
    for mut script in scripts {
        let path = pattern.replace("%RAND%", &fastrand::u32(..).to_string());
        let word = connection.platform.word(&path)?;
        let is_unix = connection.platform == Platform::Unix;
        if is_unix && !script.starts_with(b"#!") {
            script.splice(..0, *b"#!/bin/sh\n");
        }
        scp::write(connection, &script, &path, SCRIPT_MODE).await?;
        // A file that was already there has kept its mode.
        let command = if is_unix { format!("chmod {SCRIPT_MODE:o} {word} && {word}") } else { word };
        if let Some(problem) = execute(connection, command, updates).await? {
            return Err(Error::new(problem, format!("Script: {path}")));
        }
        // A failed script is left for inspection. One that succeeded may have rebooted the host, so this may fail.
        drop(scp::write(connection, b"", &path, SCRIPT_MODE).await);
    }
    Ok(())
}

/// Gives what went wrong with the command, if anything did.
async fn execute(connection: &Connection, command: String, updates: &Updates) -> Result<Option<String>, Error> {
    let mut channel = connection.session.channel_open_session().await?;
    if connection.forwards_agent {
        channel.agent_forward(false).await?;
    }
    if connection.platform == Platform::Unix {
        // Some hosts' sudo needs a terminal, and with one, hanging up stops the script.
        channel.request_pty(false, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]).await?;
    }
    channel.exec(true, command).await?;
    channel.eof().await?;
    let mut problem = Some("The connection was lost before the script ended.".to_owned());
    let mut line = Vec::new();
    let take = |line: &mut Vec<u8>| Update::Line(String::from_utf8_lossy(&std::mem::take(line)).trim_end().to_owned());
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => {
                for piece in data.split_inclusive(|byte| *byte == b'\n') {
                    line.extend(piece);
                    if line.ends_with(b"\n") || line.len() >= LONGEST_LINE {
                        tell(updates, take(&mut line)).await;
                    }
                }
            }
            ChannelMsg::ExitStatus { exit_status: 0 } => problem = None,
            ChannelMsg::ExitStatus { exit_status } => {
                problem = Some(format!("The script ended with exit status: {exit_status}."));
            }
            ChannelMsg::ExitSignal { signal_name, .. } => {
                problem = Some(format!("The script was ended by the signal {signal_name:?}."));
            }
            ChannelMsg::Failure => return Ok(Some("The host refused to run a command.".to_owned())),
            _ => {}
        }
    }
    if !line.is_empty() {
        tell(updates, take(&mut line)).await;
    }
    Ok(problem)
}
