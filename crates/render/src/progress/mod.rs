//! What the engine is doing, as lines for people or as a stream of JSON.

mod board;
mod channel;
mod plain;
mod stream;
mod stream_hooks;
mod timings;

use std::fmt;
use std::time::Duration;

pub use board::Work;
use oxisol_model::Operation;
use oxisol_value::{Str, Value};
pub use plain::PlainProgress;
pub(crate) use plain::identity_text;
pub(crate) use stream::change_name;
pub use stream::{JsonStream, Level};
pub use timings::Timings;

/// The attribute by which people know an object: its name and its value.
type Label = (&'static str, Str);

fn label(object: &Value) -> Option<Label> {
    let text = |value: Option<&Value>| value.filter(|value| value.marks().is_empty())?.as_string().cloned();
    let tags = object.get("tags").filter(|tags| tags.marks().is_empty());
    let candidates = [
        ("id", object.get("id")),
        ("name", object.get("name")),
        ("tags.name", tags.and_then(|tags| tags.get("name"))),
        ("tags.Name", tags.and_then(|tags| tags.get("Name"))),
    ];
    let found = candidates.into_iter().find_map(|(name, value)| Some((name, text(value)?)));
    found.filter(|(_, text)| object.marks().is_empty() && !text.is_empty())
}

/// How an operation is announced, and what its end is called.
fn wording(operation: Operation) -> (&'static str, &'static str) {
    match operation {
        Operation::Refresh => ("Refreshing state", "Refresh"),
        Operation::Read => ("Reading", "Read"),
        Operation::Create => ("Creating", "Creation"),
        Operation::Update => ("Modifying", "Modifications"),
        Operation::Delete => ("Destroying", "Destruction"),
        Operation::Forget => ("Forgetting", "Forgetting"),
        Operation::PrepareImport => ("Preparing import", "Preparation"),
        Operation::Import => ("Importing", "Import"),
        Operation::Open => ("Opening", "Opening"),
        Operation::Renew => ("Renewing", "Renewal"),
        Operation::Close => ("Closing", "Closing"),
    }
}

/// A duration to the nearest second. It displays as `1m5s`.
#[derive(Clone, Copy)]
struct Seconds(u64);

impl From<Duration> for Seconds {
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs() + u64::from(duration.subsec_millis() >= 500))
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0 / 3600, self.0 / 60 % 60, self.0 % 60) {
            (0, 0, seconds) => write!(f, "{seconds}s"),
            (0, minutes, seconds) => write!(f, "{minutes}m{seconds}s"),
            (hours, minutes, seconds) => write!(f, "{hours}h{minutes}m{seconds}s"),
        }
    }
}

const STOPPING: &str = "Interrupted. Waiting for the operations in progress to end; interrupt again to stop at once.";
