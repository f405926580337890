//! Questions. As in Terraform, the answers may be piped in.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use oxisol_project::{ProjectContext, Prompter};
use oxisol_syntax::Diagnostic;

use super::Ui;

/// Called many times a second while a question waits. True withdraws the question, as if the input had ended.
type IsSettled<'a> = &'a mut dyn FnMut() -> bool;

impl Prompter for Ui {
    fn ask(&self, title: &str, details: &str, is_secret: bool) -> Result<Option<String>, Diagnostic> {
        self.ask_unless(title, details, is_secret, &mut || false)
    }
}

impl Ui {
    /// `None` at the end of the input. A secret answer is not echoed.
    fn ask_unless(
        &self,
        title: &str,
        details: &str,
        is_secret: bool,
        is_settled: IsSettled<'_>,
    ) -> Result<Option<String>, Diagnostic> {
        if !self.shows_text() {
            let error =
                Diagnostic::error("Plan file or auto-approve required", "With -json, Oxisol cannot ask for it.");
            return Err(error.hint("add the command's -auto-approve or -force flag"));
        }
        self.watch_signals()?;
        let echoing = if is_secret { tcgetattr(io::stdin()).ok() } else { None };
        if let Some(mut silent) = echoing.clone() {
            silent.local_flags.remove(LocalFlags::ECHO);
            tcsetattr(io::stdin(), SetArg::TCSANOW, &silent).map_err(|error| unreadable(error.into()))?;
        }
        let details: String = details.lines().map(|line| format!("  {line}\n")).collect();
        let gap = if details.is_empty() { "" } else { "\n" };
        // Scripts wait for these last words.
        self.print(format!("\n{}\n{details}{gap}  Enter a value: ", self.bold(title)));
        let answer = read_line(&self.context, is_settled);
        if let Some(echoing) = &echoing {
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, echoing);
        }
        self.print(if is_secret || !io::stdin().is_terminal() { "\n\n" } else { "\n" });
        answer
    }

    /// Only `yes` agrees.
    pub(crate) fn confirm(&self, question: &str, details: &str) -> Result<bool, Diagnostic> {
        self.confirm_unless(question, details, &mut || false)
    }

    pub(crate) fn confirm_unless(
        &self,
        question: &str,
        details: &str,
        is_settled: IsSettled<'_>,
    ) -> Result<bool, Diagnostic> {
        let details = format!("{details}\nOnly 'yes' goes ahead.");
        let answer = self.ask_unless(question, details.trim_start(), false, is_settled)?;
        Ok(answer.is_some_and(|answer| answer.trim() == "yes"))
    }
}

/// Reads on another thread, since a read does not end when the run is interrupted.
fn read_line(context: &ProjectContext, is_settled: IsSettled<'_>) -> Result<Option<String>, Diagnostic> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(io::stdin().lines().next())).map_err(unreadable)?;
    loop {
        context.check_interrupt()?;
        match receiver.recv_timeout(Duration::from_millis(20)) {
            Err(RecvTimeoutError::Timeout) if is_settled() => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
            line => return line.ok().flatten().transpose().map_err(unreadable),
        }
    }
}

fn unreadable(error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot read the answer", format!("{error}."))
}
