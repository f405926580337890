//! The changes of a run's plan: filtered, grouped and cut into pages here, so that a browser gets only what it shows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use oxisol_render::review::{Change, Kind, Step};
use oxisol_tfe::wire::PhaseStatus;
use oxisol_worker::SecretFinder;
use url::form_urlencoded::Serializer;

use super::paint::{MOST_OPEN, Painted, paint};
use super::prelude::*;
use crate::service::runs::report::{Digest, Operation, Stage};
use crate::store::Page;

const PAGE_SIZE: usize = 100;
/// Of one block's changes that destroy nothing. A large block would otherwise push all others to a far page.
const MOST_OF_BLOCK: usize = 10;
const MOST_IN_FOCUS: usize = 20;
const FILTERS: [&str; 4] = ["q", "action", "state", "block"];

oxisol_tfe::words! {
    /// How far the apply has come with a change. Those that need attention come first.
    enum State {
        Failed = "failed",
        Interrupted = "interrupted",
        HalfDone = "half-done",
        Running = "running",
        Waiting = "waiting",
        NeverStarted = "never-started",
        Done = "done",
    }
}

#[derive(Template)]
#[template(path = "parts/changes.html")]
pub(super) struct Changes<'a> {
    visit: &'a Visit,
    actions: Vec<Chip>,
    states: Vec<Chip>,
    /// What has failed or is in progress, whatever the filters are.
    focus: Vec<Row>,
    losses: Vec<Row>,
    groups: Vec<Group>,
    /// Only for its numbers.
    paged: Paged<()>,
    is_filtered: bool,
}

impl HtmlSafe for Changes<'_> {}

/// A link that turns one filter on or off.
struct Chip {
    words: String,
    tone: &'static str,
    url: String,
    is_on: bool,
}

#[derive(Template)]
#[template(path = "parts/change.html")]
pub(super) struct Row {
    id: String,
    label: String,
    tone: &'static str,
    fate: String,
    state: Option<State>,
    /// Each of its operations, with its time.
    times: String,
    diff: Painted,
    is_open: bool,
}

impl HtmlSafe for Row {}

/// The changes of one block.
struct Group {
    /// Only where it differs from that of the group before.
    module: Option<String>,
    block: String,
    tally: String,
    rows: Vec<Row>,
    /// Where all of its changes are, if some are left out here.
    url_of_all: Option<String>,
}

/// An apply that has begun, and whose worker tells of its progress.
#[derive(Clone, Copy)]
pub(super) struct Apply<'a> {
    pub(super) digest: &'a Digest,
    pub(super) status: PhaseStatus,
}

#[derive(Clone, Copy)]
struct Item<'a> {
    position: usize,
    change: &'a Change,
    state: Option<State>,
}

/// Its word in a query, its words after a count, and its tone.
fn describe(kind: Kind) -> (&'static str, &'static str, &'static str) {
    match kind {
        Kind::Delete => ("destroy", "to destroy", "delete"),
        Kind::Replace => ("replace", "to replace", "replace"),
        Kind::Forget => ("forget", "to forget", "other"),
        Kind::Update => ("change", "to change", "update"),
        Kind::Create => ("add", "to add", "create"),
        Kind::Read => ("read", "to read", "other"),
        Kind::Import => ("import", "to import", "other"),
        Kind::Move => ("move", "to move", "other"),
    }
}

impl State {
    fn words(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::HalfDone => "half done",
            Self::Running => "in progress",
            Self::Waiting => "waiting",
            Self::NeverStarted => "never started",
            Self::Done => "done",
        }
    }

    fn tone(self) -> &'static str {
        match self {
            Self::Failed | Self::Interrupted => "bad",
            Self::HalfDone => "warn",
            Self::Running => "busy",
            Self::Waiting | Self::NeverStarted => "gray",
            Self::Done => "good",
        }
    }
}

impl<'a> Apply<'a> {
    fn operations(self, change: &'a Change) -> impl Iterator<Item = &'a Operation> {
        let all = self.digest.operations.get(&change.addr).into_iter().flatten();
        all.filter(|operation| change.steps.contains(&operation.step))
    }

    /// None for a change that only the state sees, such as a move, unless the whole apply has succeeded.
    fn state_of(self, change: &'a Change) -> Option<State> {
        if self.status == PhaseStatus::Finished {
            return Some(State::Done);
        }
        if change.steps.is_empty() {
            return None;
        }
        let is_over = self.status.is_final();
        let stages = || self.operations(change).map(|operation| operation.stage);
        Some(if stages().any(|stage| matches!(stage, Stage::Failed(_))) {
            State::Failed
        } else if stages().any(|stage| matches!(stage, Stage::Started(_))) {
            if is_over { State::Interrupted } else { State::Running }
        } else if stages().count() == change.steps.len() {
            State::Done
        } else if !is_over {
            State::Waiting
        } else if stages().count() > 0 {
            State::HalfDone
        } else {
            State::NeverStarted
        })
    }

    fn times_of(self, change: &'a Change) -> String {
        let words = |operation: &Operation| {
            let [doing, done] = match operation.step {
                Step::Create => ["creating", "created"],
                Step::Read => ["reading", "read"],
                Step::Update => ["changing", "changed"],
                Step::Delete => ["destroying", "destroyed"],
            };
            match operation.stage {
                Stage::Started(_) if self.status.is_final() => format!("was still {doing}"),
                Stage::Started(at) => {
                    let seconds = Timestamp::now().duration_since(at).as_secs();
                    format!("{doing} for {}", duration(seconds.try_into().unwrap_or(0)))
                }
                Stage::Done(seconds) => format!("{done} in {}", duration(seconds)),
                Stage::Failed(seconds) => format!("{doing} failed after {}", duration(seconds)),
            }
        };
        Vec::from_iter(self.operations(change).map(words)).join(", ")
    }
}

fn duration(seconds: u64) -> String {
    if seconds < 60 { format!("{seconds} s") } else { format!("{} min {} s", seconds / 60, seconds % 60) }
}

impl Row {
    /// Closed, and with nothing of an apply.
    pub(super) fn new(id: String, change: &Change, finder: &SecretFinder) -> Self {
        Self {
            id,
            label: finder.hide(&change.label),
            tone: describe(change.kind).2,
            fate: finder.hide(&change.fate),
            state: None,
            times: String::new(),
            diff: paint(&finder.hide(&change.diff)),
            is_open: false,
        }
    }
}

/// The first page, with one filter replaced. An empty value turns it off.
fn url_with(visit: &Visit, name: &str, value: &str) -> String {
    let pairs = FILTERS.map(|filter| (filter, if filter == name { value } else { visit.asked(filter) }));
    let query = Serializer::new(String::new()).extend_pairs(pairs.iter().filter(|(_, it)| !it.is_empty())).finish();
    format!("{}?{query}#changes", visit.path)
}

fn count_by<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

/// Whether the address holds what the reader searches for. It is searched as it is shown, or a search would spell out
/// a hidden key.
pub(super) fn matches_search(visit: &Visit, change: &Change, finder: &SecretFinder) -> bool {
    visit.search().is_none_or(|text| finder.hide(&change.label).to_lowercase().contains(&text.to_lowercase()))
}

struct Drawer<'a> {
    visit: &'a Visit,
    apply: Option<Apply<'a>>,
    finder: &'a SecretFinder,
}

pub(super) fn draw<'a>(
    visit: &'a Visit,
    changes: &[Change],
    apply: Option<Apply<'_>>,
    finder: &SecretFinder,
) -> Result<Changes<'a>> {
    let drawer = Drawer { visit, apply, finder };
    let item = |(position, change)| Item { position, change, state: apply.and_then(|apply| apply.state_of(change)) };
    let all = Vec::from_iter(changes.iter().enumerate().map(item));
    let mut focus = Vec::from_iter(all.iter().filter(|item| item.state.is_some_and(|state| state <= State::Running)));
    focus.sort_by_key(|item| item.state);

    let found = Vec::from_iter(all.iter().copied().filter(|item| drawer.is_wanted(item)));
    let is_open = found.len() <= MOST_OPEN && apply.is_none();
    let (losses, others) = found.split_at(found.partition_point(|item| item.change.kind.is_loss()));
    let blocks = Vec::from_iter(others.chunk_by(|one, other| one.change.block == other.change.block));
    let most = if blocks.len() == 1 && losses.is_empty() { usize::MAX } else { MOST_OF_BLOCK };
    // Each with the changes of its block, unless it is a loss.
    let mut listed = Vec::from_iter(losses.iter().map(|item| (item, None)));
    for block in blocks {
        listed.extend(block.iter().take(most).map(|item| (item, Some(block))));
    }

    let page = Page { number: visit.page()?.number, size: PAGE_SIZE as u32 };
    let mut drawn = Changes {
        visit,
        actions: drawer.action_chips(&all),
        states: drawer.state_chips(&all),
        focus: focus.into_iter().take(MOST_IN_FOCUS).map(|item| drawer.row("focus", item, false)).collect(),
        losses: Vec::new(),
        groups: Vec::new(),
        paged: Paged { items: Vec::new(), page, total: listed.len() as i64 },
        is_filtered: FILTERS.iter().any(|filter| !visit.asked(filter).is_empty()),
    };
    let mut previous: Option<&Change> = None;
    for (item, block) in listed.into_iter().skip(PAGE_SIZE * (page.number as usize - 1)).take(PAGE_SIZE) {
        let row = drawer.row("change", item, is_open);
        let Some(block) = block else {
            drawn.losses.push(row);
            continue;
        };
        match drawn.groups.last_mut() {
            Some(group) if previous.is_some_and(|it| it.block == item.change.block) => group.rows.push(row),
            _ => drawn.groups.push(drawer.group(block, previous, most, row)),
        }
        previous = Some(item.change);
    }
    Ok(drawn)
}

impl Drawer<'_> {
    fn is_wanted(&self, Item { change, state, .. }: &Item<'_>) -> bool {
        let allows = |filter, value: &str| self.visit.asked(filter).is_empty() || self.visit.asked(filter) == value;
        let block = self.visit.asked("block");
        allows("action", describe(change.kind).0)
            && allows("state", state.map_or("", State::as_str))
            && (block.is_empty() || block == self.finder.hide(&change.block))
            && matches_search(self.visit, change, self.finder)
    }

    fn row(&self, list: &str, Item { position, change, state }: &Item<'_>, is_open: bool) -> Row {
        let times = self.apply.map(|apply| apply.times_of(change)).unwrap_or_default();
        Row { state: *state, times, is_open, ..Row::new(format!("{list}-{position}"), change, self.finder) }
    }

    fn group(&self, items: &[Item<'_>], previous: Option<&Change>, most: usize, first: Row) -> Group {
        let Change { module_label, block, .. } = items[0].change;
        let is_new_module = previous.is_none_or(|previous| previous.module_label != *module_label);
        let counts = count_by(items.iter().map(|item| item.change.kind));
        let tally = Vec::from_iter(counts.into_iter().map(|(kind, count)| format!("{count} {}", describe(kind).1)));
        let block = self.finder.hide(block);
        Group {
            module: if is_new_module { Some(self.finder.hide(module_label)) } else { None },
            url_of_all: if items.len() > most { Some(url_with(self.visit, "block", &block)) } else { None },
            block,
            tally: tally.join(", "),
            rows: vec![first],
        }
    }

    fn chip(&self, filter: &str, value: &str, words: String, tone: &'static str) -> Chip {
        let is_on = self.visit.asked(filter) == value;
        Chip { words, tone, url: url_with(self.visit, filter, if is_on { "" } else { value }), is_on }
    }

    fn action_chips(&self, all: &[Item<'_>]) -> Vec<Chip> {
        let chip = |(kind, count)| {
            let (value, words, tone) = describe(kind);
            self.chip("action", value, format!("{count} {words}"), tone)
        };
        count_by(all.iter().map(|item| item.change.kind)).into_iter().map(chip).collect()
    }

    fn state_chips(&self, all: &[Item<'_>]) -> Vec<Chip> {
        let chip = |(state, count): (State, usize)| {
            self.chip("state", state.as_str(), format!("{count} {}", state.words()), state.tone())
        };
        count_by(all.iter().filter_map(|item| item.state)).into_iter().map(chip).collect()
    }
}
