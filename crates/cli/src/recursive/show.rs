//! `show` of a saved plan of several roots.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use oxisol_config::inputs::VariableFlag;
use oxisol_formats::SavedSet;
use oxisol_project::Loaded;
use oxisol_render::{Digest, json, root_markdown, write_roots_markdown, write_roots_summary};
use oxisol_roots::{Order, Outcome, RootSet};

use super::apply::open;
use super::plan::statuses;
use super::{Layout, Roots};
use crate::Result;
use crate::flags::JsonDocument;
use crate::ui::{PlanForm, Ui};

/// One root's part of each document that is wanted.
#[derive(Default)]
struct Parts {
    json: Vec<u8>,
    markdown: String,
}

pub(crate) fn run(ui: &Ui, saved: &SavedSet, variables: &[VariableFlag], document: &JsonDocument) -> Result<ExitCode> {
    let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let roots = Roots::of(ui, RootSet::from_saved(&ui.context, saved, variables), cores)?;
    let set = &roots.set;
    let is_markdown = ui.plan_form == PlanForm::Markdown;
    let layout = if document.replaces_text || is_markdown { Layout::Silent } else { Layout::Sections };
    let outcomes = roots.each(Order::Any, layout, |position, ui| {
        let Some(plan) = open(set, saved, position, ui)? else { return Ok(None) };
        let loaded = Loaded::from_saved(&ui.context, &plan, &set.variables_of(position))?;
        let catalog = &loaded.providers.catalog;
        let mut parts = Parts::default();
        if document.is_wanted() {
            let configuration = oxisol_config::json::configuration(&loaded.config, catalog)?;
            json::write_plan(&mut parts.json, &plan.plan, configuration.as_bytes(), catalog).map_err(diagnostic)?;
        }
        if is_markdown {
            parts.markdown = root_markdown(&plan.plan, catalog, ui.style, saved.roots.len()).map_err(diagnostic)?;
        } else if layout == Layout::Sections {
            ui.show_plan(&plan.plan, catalog)?;
            ui.check(plan.plan.drift_warning().into_iter().collect())?;
        }
        Ok(Some((Digest::of(&plan.plan, catalog, ui.style), parts)))
    });
    // A root that the file has no plan for is shown as failed. Only one that cannot be read fails this command.
    if saved.roots.iter().zip(&outcomes).any(|(root, outcome)| root.plan.is_some() && outcome.done().is_none()) {
        roots.require_all(&outcomes)?;
    }

    let parts = |outcome| Outcome::done(outcome).map(|(_, parts): &(Digest, Parts)| parts);
    let mut listed = Vec::new();
    for (root, outcome) in set.roots().iter().zip(&outcomes) {
        listed.push((crate::commands::roots::listed(root), parts(outcome).map(|parts| &parts.json[..])));
    }
    document.write(ui, |out| json::write_root_plans(out, &listed))?;
    if is_markdown {
        let names = set.roots().iter().map(|root| root.name.as_str());
        let by_name: HashMap<_, _> = names.zip(outcomes.iter().map(parts)).collect();
        let part_of = |name: &str| by_name[name].map_or("", |parts| &parts.markdown);
        ui.write(|out| write_roots_markdown(out, &statuses(&roots, &outcomes), part_of))?;
    } else if layout == Layout::Sections {
        ui.write(|out| write_roots_summary(out, &statuses(&roots, &outcomes), ui.style))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn diagnostic(error: oxisol_render::Error) -> oxisol_syntax::Diagnostic {
    error.into()
}
