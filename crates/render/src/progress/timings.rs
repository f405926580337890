//! The report of `-timings`: where the time of a run went.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use oxisol_model::{CriticalStep, Event, Operation, Progress, RunPhase, Secrets, Timing};
use oxisol_value::Str;

use super::wording;
use crate::Style;
use crate::redactor::Redactor;
use crate::text::Text;

/// A longer table has only its slowest rows.
const MOST_ROWS: usize = 20;

/// Collects the events of a run.
pub struct Timings(RefCell<Collected>);

struct Collected {
    started: Instant,
    redactor: Redactor,
    /// Until the first phase began.
    loading: Option<Duration>,
    phases: Vec<(RunPhase, Duration, Vec<CriticalStep>)>,
    providers: Vec<Row>,
    calls: HashMap<(Operation, Str), Calls>,
    refreshes: InFlight,
}

#[derive(Default)]
struct Calls {
    times: Vec<Duration>,
    in_flight: InFlight,
}

#[derive(Default)]
struct InFlight {
    now: usize,
    most: usize,
}

struct Row {
    name: String,
    figures: Vec<String>,
    /// What decides whether a long table keeps the row.
    weight: Duration,
}

impl InFlight {
    fn start(&mut self) {
        self.now += 1;
        self.most = self.most.max(self.now);
    }

    fn end(&mut self) {
        self.now = self.now.saturating_sub(1);
    }
}

impl Timings {
    /// The run's time counts from here.
    pub fn start(style: Style) -> Self {
        Self(RefCell::new(Collected {
            started: Instant::now(),
            redactor: Redactor::of_text_without_secrets(style),
            loading: None,
            phases: Vec::new(),
            providers: Vec::new(),
            calls: HashMap::new(),
            refreshes: InFlight::default(),
        }))
    }

    /// Empty if the run ended before its first phase.
    pub fn render(&self) -> String {
        let collected = &mut *self.0.borrow_mut();
        let Some(loading) = collected.loading else {
            return String::new();
        };
        let mut text = Text::new(&collected.redactor);
        writeln!(text, "\nTimings: {} in all", seconds(collected.started.elapsed()));

        let mut phases = vec![Row::of_time("load", loading)];
        phases.extend(collected.phases.iter().map(|(phase, time, _)| Row::of_time(phase_name(*phase), *time)));
        write_table(&mut text, &["Phase", "Time"], &phases);
        write_table(&mut text, &["Provider", "Start", "Configure"], &collected.providers);
        write_table(
            &mut text,
            &["Operation", "Count", "Median", "Slowest", "At once"],
            &call_rows(&mut collected.calls),
        );
        if collected.refreshes.most > 0 {
            writeln!(text, "\n  Refreshes of all types at once: {}", collected.refreshes.most);
        }

        for (phase, _, path) in collected.phases.iter().filter(|(phase, ..)| *phase != RunPhase::Validate) {
            let heading = format!("Critical path of the {}", phase_name(*phase));
            let row = |step: &CriticalStep| Row {
                name: step.name.clone(),
                figures: vec![seconds(step.ready), seconds(step.time)],
                weight: step.time,
            };
            write_table(&mut text, &[&heading, "Ready at", "Time"], &path.iter().map(row).collect::<Vec<_>>());
        }
        text.take()
    }
}

impl Progress for Timings {
    fn report(&self, event: Event<'_>) {
        let (subject, time) = match event {
            Event::Started(subject) => (subject, None),
            Event::Finished(subject, time) | Event::Failed(subject, time) => (subject, Some(time)),
            _ => return,
        };
        let collected = &mut *self.0.borrow_mut();
        let calls = collected.calls.entry((subject.operation, subject.address.type_name().clone())).or_default();
        calls.times.extend(time);
        let count = if time.is_none() { InFlight::start } else { InFlight::end };
        count(&mut calls.in_flight);
        if subject.operation == Operation::Refresh {
            count(&mut collected.refreshes);
        }
    }

    fn hide(&self, secrets: &Secrets) {
        let collected = &mut *self.0.borrow_mut();
        collected.redactor = Redactor::of_secrets(secrets, collected.redactor.style());
    }

    fn wants_timings(&self) -> bool {
        true
    }

    fn timed(&self, timing: Timing) {
        let collected = &mut *self.0.borrow_mut();
        match timing {
            Timing::Provider { name, start, configure } => {
                let figures = vec![seconds(start), seconds(configure)];
                collected.providers.push(Row { name, figures, weight: start + configure });
            }
            Timing::Phase { phase, time, critical_path } => {
                collected.loading.get_or_insert(collected.started.elapsed().saturating_sub(time));
                collected.phases.push((phase, time, critical_path));
            }
        }
    }
}

impl Row {
    fn of_time(name: &str, time: Duration) -> Self {
        Self { name: name.to_owned(), figures: vec![seconds(time)], weight: time }
    }
}

/// The type that took longest in all comes first.
fn call_rows(calls: &mut HashMap<(Operation, Str), Calls>) -> Vec<Row> {
    let mut rows = Vec::new();
    for ((operation, type_name), Calls { times, in_flight }) in calls {
        times.sort_unstable();
        let Some(slowest) = times.last() else { continue };
        let median = times[(times.len() - 1) / 2];
        rows.push(Row {
            name: format!("{} {type_name}", wording(*operation).0),
            figures: vec![times.len().to_string(), seconds(median), seconds(*slowest), in_flight.most.to_string()],
            weight: times.iter().sum(),
        });
    }
    rows.sort_by_key(|row| Reverse(row.weight));
    rows
}

/// The figures stand before the name, so that a long address does not push them apart.
fn write_table(text: &mut Text, headings: &[&str], rows: &[Row]) {
    let Some((title, columns)) = headings.split_first() else { return };
    if rows.is_empty() {
        return;
    }
    let mut shown: Vec<usize> = (0..rows.len()).collect();
    shown.sort_by_key(|position| Reverse(rows[*position].weight));
    shown.truncate(MOST_ROWS);
    shown.sort_unstable();

    text.push("\n");
    for column in columns {
        write!(text, "{column:>11}");
    }
    writeln!(text, "  {title}");
    for row in shown.into_iter().map(|position| &rows[position]) {
        for figure in &row.figures {
            write!(text, "{figure:>11}");
        }
        text.spaces(2);
        text.untrusted_line(&row.name);
    }
    if rows.len() > MOST_ROWS {
        writeln!(text, "{:width$}  and {} that were quicker", "", rows.len() - MOST_ROWS, width = 11 * columns.len());
    }
}

fn phase_name(phase: RunPhase) -> &'static str {
    match phase {
        RunPhase::Validate => "validate",
        RunPhase::Plan => "plan",
        RunPhase::Apply => "apply",
    }
}

fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}
