//! A plan, for people.

mod deferred;
mod findings;
mod framing;
mod heading;
mod markdown;
mod overview;
pub mod review;
mod roots;
mod tally;

use std::io::Write;

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_model::{
    Action, ActionInvocation, DeposedKey, InstanceAddress, Mode, Plan, PlanMode, ProviderCatalog, ResourceChange,
    Trigger,
};
use oxisol_value::{Path, Type, Value};

pub use self::framing::next_step;
pub use self::markdown::write_markdown;
pub use self::overview::write_overview;
pub use self::roots::{Digest, RootStatus, root_markdown, write_roots_markdown, write_roots_summary};
use crate::diff::{Diff, Differ, Edit, Look};
use crate::redactor::Redactor;
use crate::schemas::{Schemas, marked_versions};
use crate::text::{Color, Text};
use crate::{Error, Style, Summary, Totals};

/// Writes the changes made elsewhere, the planned changes, their totals and the changes to outputs; or that there are
/// none. Starts with an empty line.
pub fn write_plan(out: &mut dyn Write, plan: &Plan, catalog: &dyn ProviderCatalog, style: Style) -> Result<(), Error> {
    let redactor = Redactor::of_plan(plan, catalog, style);
    let mut printer = Printer {
        out: Some(&mut *out),
        text: Text::new(&redactor),
        plan,
        schemas: Schemas::new(catalog),
        differ: Differ::new(&redactor),
    };
    printer.plan()?;
    Ok({ printer.text }.flush(out)?)
}

/// Whether a change is worth a mention. Dropping the result of a data source is not.
pub(crate) fn is_shown(change: &ResourceChange) -> bool {
    match change.action {
        Action::NoOp => change.moved_from.is_some() || change.import.is_some(),
        _ => is_listed(change),
    }
}

/// Whether a change appears in JSON.
pub(crate) fn is_listed(change: &ResourceChange) -> bool {
    change.address.mode() == Mode::Managed || (change.address.mode() == Mode::Data && change.action != Action::Delete)
}

/// Outside a refresh-only plan, a mere move is shown among the changes instead.
pub(crate) fn listed_drift(plan: &Plan) -> impl Iterator<Item = &ResourceChange> {
    plan.drift.iter().filter(|drift| plan.mode == PlanMode::RefreshOnly || drift.action != Action::NoOp)
}

struct Printer<'a> {
    /// Without it, all stays in `text`.
    out: Option<&'a mut dyn Write>,
    text: Text,
    plan: &'a Plan,
    schemas: Schemas<'a>,
    differ: Differ<'a>,
}

/// The actions that each object's change triggers, in order.
type Triggered<'a> = HashMap<(&'a InstanceAddress, Option<&'a DeposedKey>), Vec<(&'a Trigger, &'a ActionInvocation)>>;

fn triggered(plan: &Plan) -> Triggered<'_> {
    (plan.action_invocations.iter())
        .filter_map(|invocation| Some((invocation.trigger.as_ref()?, invocation)))
        .sorted_by_key(|(trigger, _)| (trigger.block_index, trigger.action_index))
        .into_group_map_by(|(trigger, _)| (&trigger.resource, trigger.deposed.as_ref()))
        .into_iter()
        .collect()
}

impl<'a> Printer<'a> {
    fn output_diffs(&self) -> Vec<(&'a str, Diff<'a>)> {
        (self.plan.outputs.iter())
            .map(|(name, output)| {
                let diff =
                    self.differ.output(const { &Type::Dynamic }, [&output.before, &output.after], output.sensitive);
                (name.as_str(), diff)
            })
            .collect()
    }

    fn plan(&mut self) -> Result<(), Error> {
        let plan = self.plan;
        let outputs = self.output_diffs();
        let changes_outputs = outputs.iter().any(|(_, diff)| diff.edit != Edit::Keep);
        let has_work = plan.changes.iter().any(is_shown) || !plan.action_invocations.is_empty();
        let may_show_drift = has_work || changes_outputs || plan.mode == PlanMode::RefreshOnly;
        let has_drift = may_show_drift && self.relevant_drift()?;
        if has_drift {
            self.text.after_drift(plan.mode);
            if has_work || changes_outputs {
                self.text.rule();
            }
        }
        if has_work {
            self.changes()?;
        }
        if changes_outputs {
            self.text.push("\nChanges to Outputs:\n");
            self.text.outputs(&outputs);
        }
        if !has_work {
            self.text.conclusion(plan, changes_outputs, has_drift);
        }
        self.text.deferrals(&plan.deferred);
        Ok(())
    }

    /// Terraform shows only the drift that may have led to a change. Returns whether there was any to show.
    fn relevant_drift(&mut self) -> Result<bool, Error> {
        let plan = self.plan;
        if plan.drift.is_empty() {
            return Ok(false);
        }
        let mut relevant: HashMap<&InstanceAddress, Vec<&Path>> = HashMap::default();
        for (address, path) in &plan.relevant_attributes {
            relevant.entry(address).or_default().push(path);
        }
        let mut is_first = true;
        for drift in listed_drift(plan) {
            let paths = match relevant.get(&drift.address) {
                _ if plan.mode == PlanMode::RefreshOnly => None,
                Some(paths) => Some(paths.as_slice()),
                None => continue,
            };
            let schema = self.schemas.get(&drift.provider.source, &drift.address.resource.name)?;
            let [before, after] = marked_versions(drift, &schema);
            let diff = self.differ.resource(&schema.block, [&before, &after], &[], paths);
            if diff.edit == Edit::Keep
                && (paths.is_some() || (drift.action == Action::NoOp && drift.moved_from.is_none()))
            {
                continue;
            }
            if std::mem::take(&mut is_first) {
                self.text.before_drift();
            }
            self.resource(drift, &diff, true)?;
        }
        Ok(!is_first)
    }

    fn changes(&mut self) -> Result<(), Error> {
        let plan = self.plan;
        let changes = || plan.changes.iter().filter(|change| is_shown(change));
        let mut triggered = triggered(plan);
        self.text.legend(|action| changes().any(|change| change.action == action));
        self.text.before_changes(plan);
        for change in changes() {
            self.change(change, &mut triggered)?;
        }
        self.text.push("\n");
        self.text.painted(Color::Bold, |text| write!(text, "{}", Summary::Plan(Totals::of_plan(plan))));
        self.text.push("\n");
        self.lone_invocations()
    }

    fn change(&mut self, change: &'a ResourceChange, triggered: &mut Triggered<'a>) -> Result<(), Error> {
        let schema = self.schemas.get(&change.provider.source, &change.address.resource.name)?;
        let [before, after] = marked_versions(change, &schema);
        let after = if change.action == Action::Forget { &before } else { &after };
        let diff = self.differ.resource(&schema.block, [&before, after], &change.replace_paths, None);
        self.resource(change, &diff, false)?;
        let Some(invocations) = triggered.remove(&(&change.address, change.deposed.as_ref())) else { return Ok(()) };
        let (before, after): (Vec<_>, Vec<_>) =
            invocations.into_iter().partition(|(trigger, _)| trigger.event.is_before());
        for (when, invocations) in [("before", before), ("after", after)] {
            if !invocations.is_empty() {
                writeln!(self.text, "\n    # Actions to be invoked {when} this change in order:");
                for (_, invocation) in invocations {
                    self.invocation(invocation)?;
                }
                self.text.push("\n");
            }
        }
        Ok(())
    }

    /// Those that the command line asked for.
    fn lone_invocations(&mut self) -> Result<(), Error> {
        let lone = self.plan.action_invocations.iter().filter(|invocation| invocation.trigger.is_none());
        for (index, invocation) in lone.enumerate() {
            if index == 0 {
                self.text.before_invocations();
            }
            self.text.push("\n");
            self.text.painted(Color::Bold, |text| write!(text, "  # {}", invocation.address));
            self.text.push(" will be invoked\n");
            if let Some(caller) = &invocation.caller {
                writeln!(self.text, "  # (its caller is {caller})");
            }
            self.invocation(invocation)?;
        }
        Ok(())
    }

    fn resource(&mut self, change: &ResourceChange, diff: &Diff<'_>, is_drift: bool) -> Result<(), Error> {
        self.text.push("\n");
        self.text.heading(change, is_drift);
        self.text.diff(diff, Look::change().showing_unchanged(change.import.is_some()));
        self.text.push("\n");
        if let Some(out) = &mut self.out {
            self.text.spill(out)?;
        }
        Ok(())
    }

    fn invocation(&mut self, invocation: &ActionInvocation) -> Result<(), Error> {
        let name = &invocation.address.resource.name;
        let schema = self.schemas.get(&invocation.provider.source, name)?;
        self.text.push("    ");
        self.text.block_header(name);
        self.text.push("{\n");
        if !invocation.config.is_empty() {
            let diff = self.differ.resource(&schema.block, [const { &Value::NULL }, &invocation.config], &[], None);
            self.text.push("        config ");
            self.text.diff(&diff, Look::plain(2));
            self.text.push("\n");
        }
        self.text.push("    }\n");
        Ok(())
    }
}
