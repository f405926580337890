use std::process::ExitCode;

use oxisol_engine::Drawing;
use oxisol_render::json::{self, ListedRoot};
use oxisol_roots::{Found, Root, discover};

use crate::Result;
use crate::flags::{Variables, refuse_together};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "To work on them all, give -recursive to init, validate, test, plan, apply or destroy.")]
pub(crate) struct Arguments {
    /// Only the roots that a change since this git commit can affect, and those that read them.
    #[arg(long, value_name = "REF")]
    changed: Option<String>,
    /// Print JSON.
    #[arg(long)]
    json: bool,
    /// Draw the graph in this language: mermaid, or dot for Graphviz.
    #[arg(long, value_name = "FORMAT", value_parser = ["dot", "mermaid"])]
    format: Option<String>,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    refuse_together("Conflicting flags", &[("-json", arguments.json), ("-format", arguments.format.is_some())])?;
    let found = discover(&ui.context, &arguments.variables, arguments.changed.as_deref())?;
    let roots = found.set.roots();
    if arguments.json {
        let listed: Vec<_> = roots.iter().map(|root| (listed(root), root.reason.to_string())).collect();
        let skipped: Vec<_> = found.skipped.iter().map(|(folder, why)| (folder.as_str(), why.to_string())).collect();
        let diagnostics = ui.take_held(found.problems);
        ui.write(|out| json::write_roots(out, &listed, &skipped, &diagnostics, &ui.sources))?;
        return Ok(if diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    match arguments.format.as_deref() {
        Some("mermaid") => ui.print(drawing(roots).mermaid()),
        Some(_) => ui.print(drawing(roots).dot()),
        None => ui.print(listing(ui, &found, arguments.changed.is_some())),
    }
    ui.check(found.problems)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn listed(root: &Root) -> ListedRoot<'_> {
    let depends_on = root.needs.iter().map(|need| need.name.as_str()).collect();
    ListedRoot { name: &root.name, folder: &root.folder, workspace: root.workspace.as_deref(), depends_on }
}

/// With `-changed`, a root that is needed but has not changed is drawn too.
fn drawing(roots: &[Root]) -> Drawing {
    let mut names: Vec<_> = roots.iter().map(|root| root.name.clone()).collect();
    let mut arrows = Vec::new();
    for root in roots {
        for need in &root.needs {
            names.push(need.name.clone());
            arrows.push((root.name.clone(), need.name.clone()));
        }
    }
    names.sort();
    names.dedup();
    Drawing::of_names(names, arrows)
}

fn listing(ui: &Ui, found: &Found, is_chosen: bool) -> String {
    let roots = found.set.roots();
    let mut text = match (roots.len(), found.total) {
        (_, 0) => "No folder under this one is a root module.\n".to_owned(),
        (count, total) if is_chosen => format!("The changes affect {count} of {total} root modules.\n"),
        (1, _) => "1 root module:\n".to_owned(),
        (count, _) => format!("{count} root modules, each after those that it needs:\n"),
    };
    if !roots.is_empty() {
        text += "\n";
    }
    for root in roots {
        let mut facts = Vec::new();
        if root.folder != root.name {
            facts.push(format!("in {}", root.folder.escape_debug()));
        }
        facts.extend(root.workspace.iter().map(|workspace| format!("workspace {}", workspace.escape_debug())));
        facts.push(root.reason.to_string());
        text += &format!("  {} ({})\n", ui.bold(&root.name.escape_debug().to_string()), facts.join(", "));
        for need in &root.needs {
            text += &format!("    needs {} ({})\n", need.name.escape_debug(), need.place.escape_debug());
        }
    }
    if !found.skipped.is_empty() && !is_chosen {
        text += "\nNot root modules:\n\n";
        for (folder, why) in &found.skipped {
            text += &format!("  {} ({})\n", folder.escape_debug(), why.to_string().escape_debug());
        }
    }
    text
}
