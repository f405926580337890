//! Questions. As in Terraform, the answers may be piped in.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use oxisol_syntax::Diagnostic;

use super::Ui;
use crate::signals;

impl Ui {
    /// `None` at the end of the input. A secret answer is not echoed.
    pub(crate) fn ask(&self, title: &str, details: &str, is_secret: bool) -> Result<Option<String>, Diagnostic> {
        signals::watch()?;
        let echoing = tcgetattr(io::stdin()).ok().filter(|_| is_secret);
        if let Some(mut silent) = echoing.clone() {
            silent.local_flags.remove(LocalFlags::ECHO);
            tcsetattr(io::stdin(), SetArg::TCSANOW, &silent).map_err(|error| unreadable(error.into()))?;
        }
        let details: String = details.lines().map(|line| format!("  {line}\n")).collect();
        let gap = if details.is_empty() { "" } else { "\n" };
        // Scripts wait for these last words.
        self.print(format!("\n{}\n{details}{gap}  Enter a value: ", self.bold(title)));
        let answer = read_line();
        if let Some(echoing) = &echoing {
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, echoing);
        }
        self.print(if is_secret || !io::stdin().is_terminal() { "\n\n" } else { "\n" });
        answer
    }

    /// Only `yes` agrees.
    pub(crate) fn confirm(&self, question: &str, details: &str) -> Result<bool, Diagnostic> {
        let answer = self.ask(question, format!("{details}\nOnly 'yes' goes ahead.").trim_start(), false)?;
        Ok(answer.is_some_and(|answer| answer.trim() == "yes"))
    }
}

/// Reads on another thread, since a read does not end when the run is interrupted.
fn read_line() -> Result<Option<String>, Diagnostic> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(io::stdin().lines().next())).map_err(unreadable)?;
    loop {
        signals::check()?;
        match receiver.recv_timeout(Duration::from_millis(20)) {
            Err(RecvTimeoutError::Timeout) => {}
            line => return line.ok().flatten().transpose().map_err(unreadable),
        }
    }
}

fn unreadable(error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot read the answer", format!("{error}."))
}
