//! Progress as lines for people.

use std::io::{self, Write};
use std::time::Duration;

use itertools::Itertools;
use oxisol_model::{ActionInvocation, Event, InstanceAddress, Operation, Progress, Secrets, Stage, Subject};
use oxisol_value::{Value, View};

use super::board::{Board, Work};
use super::channel::{Channel, Format};
use super::{Label, STOPPING, Seconds, label, wording};
use crate::json::read;
use crate::redactor::Redactor;
use crate::text::{Color, Text};
use crate::{Style, Totals};

/// Lines reach `out` within about 50 ms, and on drop. Flush before writing anything else to the same place.
pub struct PlainProgress(Channel<Lines>);

impl PlainProgress {
    /// A concise one prints only what provisioners and actions do.
    pub fn new(out: impl Write + Send + 'static, style: Style, is_concise: bool) -> Self {
        Self(Channel::new(
            Lines { text: Text::new(&Redactor::of_text_without_secrets(style)), is_concise },
            Box::new(out),
        ))
    }

    /// For a terminal: until the next flush, the lines are followed by a count of what is done, running and waiting.
    pub fn watch(&self, work: Work, style: Style) {
        let redactor = self.0.read(|lines| Redactor::of_secrets(lines.text.redactor().secrets(), style));
        self.0.watch(Board::new(work, redactor));
    }

    /// Prints lines of a remote run's log, above the counts.
    pub fn relay_lines(&self, logged: &[String]) {
        self.0.write(|lines| {
            for line in logged {
                lines.text.logged_line(line);
            }
        });
    }

    /// Brings the counts up to date with a message of a remote run's `-json` stream.
    pub fn count_message(&self, message: &serde_json::Value) {
        let hook = &message["hook"];
        let Ok(address) = read::address(&hook["resource"]["addr"]) else { return };
        let operation = match hook["action"].as_str() {
            Some("create") => Operation::Create,
            Some("update") => Operation::Update,
            Some("delete") => Operation::Delete,
            Some("read") => Operation::Read,
            _ => Operation::Refresh,
        };
        let subject = Subject { address: &address, deposed: None, operation, object: const { &Value::NULL } };
        self.0.count_on_board(match message["type"].as_str() {
            Some("apply_start" | "refresh_start") => Event::Started(subject),
            Some("apply_complete" | "refresh_complete") => Event::Finished(subject, Duration::ZERO),
            Some("apply_errored") => Event::Failed(subject, Duration::ZERO),
            _ => return,
        });
    }

    /// Also reports a write that failed earlier.
    pub fn flush(&self) -> io::Result<()> {
        self.0.flush()
    }

    /// What has been done so far.
    pub fn totals(&self) -> Totals {
        self.0.totals()
    }
}

impl Progress for PlainProgress {
    fn report(&self, event: Event<'_>) {
        self.0.report(event);
    }

    fn hide(&self, secrets: &Secrets) {
        let redactor = self.0.read(|lines| Redactor::of_secrets(secrets, lines.text.redactor().style()));
        self.0.set_board_redactor(redactor.clone());
        self.0.write(|lines| lines.text.set_redactor(redactor));
    }
}

struct Lines {
    text: Text,
    is_concise: bool,
}

impl Format for Lines {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started(_) | Event::Finished(..) if self.is_concise => {}
            Event::Started(Subject { operation: Operation::Forget, .. }) | Event::Failed(..) => {}
            Event::Started(subject) => {
                self.line(subject, None, |text| write!(text, "{}...", wording(subject.operation).0))
            }
            Event::Finished(subject, elapsed) => self.finished(subject, elapsed),
            Event::Provisioner { address, name, step } => self.provisioner(address, name, step),
            Event::Action { invocation, step } => self.action(invocation, step),
            Event::Stopping => writeln!(self.text, "{STOPPING}"),
        }
    }

    fn reminder(&mut self, subject: Subject<'_>, elapsed: Duration) {
        if !self.is_concise {
            let verb = wording(subject.operation).0.to_lowercase();
            self.line(subject, Some(elapsed.into()), |text| write!(text, "Still {verb}..."));
        }
    }

    fn pending(&self) -> usize {
        self.text.len()
    }

    fn drain(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.text.take().as_bytes());
    }
}

impl Lines {
    fn finished(&mut self, subject: Subject<'_>, elapsed: Duration) {
        let noun = wording(subject.operation).1;
        let object = match subject.operation {
            Operation::Refresh | Operation::PrepareImport | Operation::Forget => return,
            Operation::Import => return self.line(subject, None, |text| write!(text, "{noun} complete")),
            Operation::Delete => const { &Value::NULL },
            _ => subject.object,
        };
        let elapsed = Seconds::from(elapsed);
        self.line(Subject { object, ..subject }, None, |text| write!(text, "{noun} complete after {elapsed}"));
    }

    fn line(&mut self, subject: Subject<'_>, elapsed: Option<Seconds>, words: impl FnOnce(&mut Text)) {
        self.text.painted(Color::Bold, |text| {
            write!(text, "{}", subject.address);
            if let Some(key) = subject.deposed {
                text.untrusted(&format!(" (deposed object {key})"));
            }
            text.push(": ");
            words(text);
            let label = shown_label(subject);
            if label.is_none() && elapsed.is_none() {
                return;
            }
            text.push(" [");
            if let Some((name, value)) = &label {
                write!(text, "{name}=");
                text.untrusted(value);
            }
            if let Some(Seconds(seconds)) = elapsed {
                let comma = if label.is_some() { ", " } else { "" };
                write!(text, "{comma}{:02}m{:02}s elapsed", seconds / 60, seconds % 60);
            }
            text.push("]");
        });
        self.text.push("\n");
    }

    fn provisioner(&mut self, address: &InstanceAddress, name: &str, step: Stage<'_>) {
        match step {
            Stage::Started => {
                self.text.painted(Color::Bold, |text| write!(text, "{address}: Provisioning with '{name}'..."));
                self.text.push("\n");
            }
            // A command that redraws its line separates the versions by carriage returns.
            Stage::Output(output) => {
                for line in output.split('\r').map(str::trim_end).filter(|line| !line.is_empty()) {
                    self.text.painted(Color::Bold, |text| write!(text, "{address} ({name}): "));
                    self.text.command_output(line);
                }
            }
            Stage::Finished | Stage::Failed => {}
        }
    }

    fn action(&mut self, invocation: &ActionInvocation, step: Stage<'_>) {
        let cause =
            invocation.trigger.as_ref().map_or_else(|| "CLI".to_owned(), |trigger| trigger.resource.to_string());
        let action = format!("{} (triggered by {cause})", invocation.address);
        match step {
            Stage::Started => writeln!(self.text, "Action started: {action}"),
            Stage::Finished => writeln!(self.text, "Action complete: {action}"),
            Stage::Failed => writeln!(self.text, "Action failed: {action}"),
            Stage::Output(line) if line.trim().is_empty() => {}
            Stage::Output(line) => {
                write!(self.text, "Action {action}: ");
                self.text.command_output(line);
            }
        }
    }
}

fn shown_label(Subject { operation, object, .. }: Subject<'_>) -> Option<Label> {
    match operation {
        Operation::Open | Operation::Renew | Operation::Close => None,
        Operation::Import | Operation::PrepareImport if !object.deep_marks().is_empty() => None,
        Operation::Import | Operation::PrepareImport => match object.entries() {
            None => Some(("id", object.as_string()?.clone())),
            Some(_) => Some(("identity", identity_text(object).into())),
        },
        // Many providers use an argument as the id, and that argument may be sensitive.
        _ => label(object).filter(|(_, id)| {
            !object.children().iter().any(|other| other.marks().is_sensitive() && other.as_string() == Some(id))
        }),
    }
}

pub(crate) fn identity_text(identity: &Value) -> String {
    identity
        .entries()
        .unwrap_or_default()
        .iter()
        .map(|(name, part)| format!("{name}={}", identity_part(part)))
        .join(",")
}

fn identity_part(part: &Value) -> String {
    match part.view() {
        View::String(text) => text.to_string(),
        View::Number(number) => number.to_string(),
        View::Bool(flag) => flag.to_string(),
        View::Null | View::Unknown => "<null>".to_owned(),
        _ => format!("[{}]", part.children().iter().map(identity_part).join(",")),
    }
}

#[cfg(test)]
mod tests {
    use oxisol_model::Target;

    use super::*;

    #[test]
    fn only_a_running_operation_is_mentioned_every_ten_seconds() {
        let (mut reader, writer) = io::pipe().unwrap();
        let progress = PlainProgress::new(writer, Style::default(), false);
        let address = Target::parse("a.b").unwrap().into_instance().unwrap();
        let object = Value::object([("id", Value::from("1"))]);
        let subject = Subject { address: &address, deposed: None, operation: Operation::Update, object: &object };
        progress.report(Event::Started(subject));
        for seconds in [60, 61, 75] {
            progress.0.pretend_waited(Duration::from_secs(seconds));
        }
        progress.report(Event::Failed(subject, Duration::ZERO));
        progress.0.pretend_waited(Duration::from_secs(200));
        drop(progress);
        let text = io::read_to_string(&mut reader).unwrap();
        assert_eq!(text.matches("a.b: Still modifying... [id=1, 01m").count(), 2, "{text}");
        assert_eq!(text.lines().count(), 3, "{text}");
    }
}
