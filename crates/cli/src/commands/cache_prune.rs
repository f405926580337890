use std::process::ExitCode;
use std::time::Duration;

use oxisol_install::Pruning;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::ui::Ui;

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Remove what has not been used for this many days.
    #[arg(long, value_name = "N", default_value_t = 30)]
    days: u32,
    /// Remove everything, whenever it was used. Projects keep their installed providers.
    #[arg(long, conflicts_with = "days")]
    all: bool,
    /// Only say what would be removed.
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let cache = ui.context.cache();
    let Some(folder) = cache.folder() else {
        let detail = "The cache folder cannot be created, or belongs to another user, or others can write to it.";
        return Err(Diagnostic::error("No cache is in use", detail).hint("check OXISOL_CACHE_DIR and HOME").into());
    };
    let unused_for = if arguments.all { None } else { Some(DAY * arguments.days) };
    let pruned = cache.prune(Pruning { unused_for, is_dry_run: arguments.dry_run })?;

    let removed = if arguments.dry_run { "Would remove" } else { "Removed" };
    for name in &pruned.providers {
        ui.line(format_args!("{removed} {name}"));
    }
    if pruned.other_entries > 0 {
        ui.line(format_args!("{removed} schemas and checksums: {}", pruned.other_entries));
    }
    for name in &pruned.busy_providers {
        ui.line(format_args!("Kept {name}, which another run is installing."));
    }
    let freed = if arguments.dry_run { "Would free" } else { "Freed" };
    ui.line(ui.bold(&format!("{freed} {} in {}.", size(pruned.freed_bytes), folder.display())));
    if pruned.linked_bytes > 0 {
        ui.line(format_args!("Another {} stays on disk, in the projects that use it.", size(pruned.linked_bytes)));
    }
    Ok(ExitCode::SUCCESS)
}

fn size(bytes: u64) -> String {
    for (unit, name) in [(1_u64 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")] {
        if bytes >= unit {
            return format!("{:.1} {name}", bytes as f64 / unit as f64);
        }
    }
    format!("{bytes} bytes")
}
