//! Applies the fixes that `validate` and `plan` offer, but for those that are guesses.
//!
//! An error hides whatever depends on it, and the moves are found only by a plan that succeeds. So this works in rounds:
//! it validates and plans the edited files, makes the fixes that it finds, and starts again.

use std::collections::BTreeSet;

use foldhash::HashSet;
use oxisol_backend::StateFlags;
use oxisol_config::inputs::VariableFlag;
use oxisol_engine::{Parallelism, PlanOptions, Refresh};
use oxisol_project::{Loaded, OpenState, Project, ProjectContext, Result, Run, Unobserved};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, FileId, Fix, Span};

use crate::EditedFiles;

/// It only ends fixes that undo each other. What is left then is reported, and a second run goes on from there.
const MOST_ROUNDS: usize = 50;

pub struct FixOptions<'a> {
    pub variables: &'a [VariableFlag],
    pub test_folder: &'a str,
    pub refresh: Refresh,
}

pub struct Fixed {
    pub edited_files: EditedFiles,
    pub applied: Vec<AppliedFix>,
    /// The errors and the warnings that the edited files still have.
    pub remaining: Diagnostics,
    /// How many objects their plan destroys. `None` if there is no complete plan.
    pub destroyed: Option<usize>,
}

pub struct AppliedFix {
    /// Such as `main.tf:12`.
    pub location: Option<String>,
    /// Of the diagnostic that it mends.
    pub summary: String,
}

/// It plans as `oxisol plan` does, so it reads the real objects. It writes nothing.
pub fn fix(context: &ProjectContext, options: &FixOptions<'_>) -> Result<Fixed> {
    let mut edited_files = EditedFiles::new(context);
    let mut applied = Vec::new();
    let mut review = Review::of(&edited_files, options);
    for _ in 0..MOST_ROUNDS {
        context.check_interrupt()?;
        let chosen = review.choose(context);
        if chosen.is_empty() {
            break;
        }
        let mut next_files = edited_files.clone();
        next_files.edit(chosen.iter().flat_map(|(_, fix)| &fix.edits))?;
        let next_review = Review::of(&next_files, options);
        if !next_review.improves_on(&review) {
            break;
        }
        for (diagnostic, _) in chosen {
            let location = diagnostic.span.map(|span| context.sources().location(span));
            applied.push(AppliedFix { location, summary: diagnostic.summary.clone() });
        }
        edited_files = next_files;
        review = next_review;
    }
    Ok(Fixed { edited_files, applied, remaining: review.diagnostics, destroyed: review.destroyed })
}

/// What validating and planning the edited files gave.
#[derive(Default)]
struct Review {
    diagnostics: Diagnostics,
    destroyed: Option<usize>,
    /// The files of downloaded modules.
    foreign_files: HashSet<FileId>,
    /// Nothing suggests that the configuration has another state than the one that was planned.
    is_only_state: bool,
}

impl Review {
    fn of(edited_files: &EditedFiles, options: &FixOptions<'_>) -> Self {
        let context = edited_files.context();
        let mut review = Self::default();
        let errors = review.validate_and_plan(&context, options).err().unwrap_or_default();
        review.diagnostics = context.take_warnings().into_iter().chain(errors).collect();
        review
    }

    fn validate_and_plan(&mut self, context: &ProjectContext, options: &FixOptions<'_>) -> Result<()> {
        let project = Project::load(context, options.variables)?;
        project.require_files()?;
        // The fixes of `validate` need no state, so an error here waits until those are made.
        let opened = self.open_state(&project, options);
        let loaded = match &opened {
            Ok(Some(opened)) => project.load_for(&opened.state)?,
            Ok(None) | Err(_) => project.load_all()?,
        };
        let Loaded { config, .. } = &loaded;
        for module in (0..config.modules.len()).filter(|module| !config.is_own(*module)) {
            self.foreign_files.extend(&config.modules[module].module.file_ids);
        }
        loaded.validate(Some(options.test_folder))?;

        let Some(opened) = opened? else {
            let detail = "This workspace plans on its server, so only the fixes of validate were looked for.";
            context.warn(Diagnostic::warning("No plan was made", detail));
            return Ok(());
        };
        let plan_options = PlanOptions { refresh: options.refresh, ..PlanOptions::default() };
        let mut run = Run::new(&loaded, opened, plan_options, &Unobserved, Parallelism::default())?;
        let planned = run.plan()?;
        context.check(planned.diagnostics)?;
        self.destroyed = Some(planned.plan.changes.iter().filter(|change| change.action.deletes()).count());
        Ok(())
    }

    /// `None` if the workspace runs remotely: its variables and its credentials are on the server.
    fn open_state(&mut self, project: &Project, options: &FixOptions<'_>) -> Result<Option<OpenState>> {
        let backend = project.backend(StateFlags::default())?;
        if backend.runs_remotely(&project.workspace)? {
            return Ok(None);
        }
        let has_other_workspace = backend.only_workspace().is_none() && backend.workspaces()?.len() > 1;
        let has_chosen_file = options.variables.iter().any(|flag| matches!(flag, VariableFlag::File(_)));
        self.is_only_state = !has_other_workspace && !has_chosen_file;
        OpenState::open(&project.context, &backend, &project.workspace, None).map(Some)
    }

    /// The fixes to make in this round. One that touches another's text waits for the next.
    fn choose(&self, context: &ProjectContext) -> Vec<(&Diagnostic, &Fix)> {
        let mut chosen = Vec::new();
        let mut taken = BTreeSet::new();
        for diagnostic in &self.diagnostics {
            if let [fix] = &diagnostic.fixes[..]
                && self.is_certain(diagnostic, fix)
                && fix.edits.iter().all(|edit| self.is_own(edit.span.file, context) && !touches(&taken, edit.span))
            {
                taken.extend(fix.edits.iter().map(|edit| edit.span));
                chosen.push((diagnostic, fix));
            }
        }
        chosen
    }

    fn is_certain(&self, diagnostic: &Diagnostic, fix: &Fix) -> bool {
        if fix.is_guess || fix.edits.is_empty() {
            return false;
        }
        if !diagnostic.has_code(Code::MissedMove) {
            return true;
        }
        // A plan that failed has not seen every candidate for a move. A fix that also changes the block gives its
        // instances new keys, and has `moved` blocks for only this state's.
        let only_adds_blocks = fix.edits.iter().all(|edit| edit.span.start == edit.span.end);
        self.destroyed.is_some() && (only_adds_blocks || self.is_only_state)
    }

    /// A syntax error leaves no configuration to tell which files are downloaded, so their folder is looked at too.
    fn is_own(&self, file: FileId, context: &ProjectContext) -> bool {
        let data_folder = context.resolve(context.data_folder().path());
        let is_downloaded = |name: &str| context.resolve(name).starts_with(&data_folder);
        !self.foreign_files.contains(&file) && context.sources().get(file).is_some_and(|it| !is_downloaded(&it.name))
    }

    /// Mending an error may uncover others. But a plan that succeeded must still succeed, and destroy no more.
    fn improves_on(&self, earlier: &Self) -> bool {
        let has_syntax_error = |review: &Self| review.diagnostics.iter().any(|it| it.has_code(Code::InvalidSyntax));
        match earlier.destroyed {
            Some(before) => self.destroyed.is_some_and(|after| after <= before),
            None => has_syntax_error(earlier) || !has_syntax_error(self),
        }
    }
}

/// Whether `span` overlaps or adjoins one of `taken`, which do not overlap each other.
fn touches(taken: &BTreeSet<Span>, span: Span) -> bool {
    let last_before_end = taken.range(..=Span { start: span.end, end: u32::MAX, ..span }).next_back();
    last_before_end.is_some_and(|other| other.file == span.file && other.end >= span.start)
}
