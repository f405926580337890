//! Gives a declaration another name.

use itertools::Itertools;
use oxisol_config::{FileRole, RESERVED_VARIABLES};
use oxisol_syntax::{Diagnostic, Edit, Fix, Span, is_identifier};

use crate::{Index, Name, Occurrence, Role, Symbol, moved, refusal};

/// The edits that rename a symbol to `word` everywhere, and the `moved` block that keeps its objects.
///
/// It refuses what it cannot do by the syntax alone. It does not evaluate the result, as `oxisol refactor` does.
pub fn rename(index: &Index<'_>, symbol: &Symbol, word: &str) -> Result<Fix, Diagnostic> {
    index.check_editable(symbol)?;
    let renamed = Symbol { module: symbol.module, name: symbol.name.with_word(word.into()) };
    let undone = move_between(index, &renamed, symbol);
    check_free(index, &renamed, undone.map(|(from, _)| from))?;
    if let Name::Output(_) = symbol.name
        && let Some(span) = index.whole_use(symbol.module)
    {
        return Err(refusal(format!("This takes all outputs as one value, so it may depend on {}.", symbol.name))
            .at(span)
            .hint("refer to each output by its name"));
    }

    // Earlier `moved` blocks keep the old name. The new block continues their chain, for states that are still behind.
    let current = index.occurrences(symbol).filter(|occurrence| occurrence.role != Role::Moved);
    let mut edits: Vec<Edit> = current.map(|occurrence| Edit::new(occurrence.span, word)).collect();
    if let Some((from, to)) = undone {
        // A second block would close a cycle. The first one, turned round, is right for states on either side of it.
        edits.push(Edit::new(from, symbol.name.word().as_str()));
        edits.push(Edit::new(to, word));
    } else if symbol.name.holds_objects() {
        let beside = sole_declaration(index, symbol)?.span.file;
        edits.push(moved::blocks(index.config, symbol.module, beside, [(&symbol.name, &renamed.name)]));
    }
    Ok(Fix::new(format!("Rename {} to {}", symbol.name, renamed.name), edits))
}

/// The places of the two names in a `moved` block that moves all of `from` to `to`, if no other block names either.
fn move_between(index: &Index<'_>, from: &Symbol, to: &Symbol) -> Option<(Span, Span)> {
    let ends = [from.name.to_string(), to.name.to_string()];
    let mut blocks = index.module(from.module).moved.iter();
    if !blocks.any(|block| [block.from.to_string(), block.to.to_string()] == ends) {
        return None;
    }
    let only_place = |symbol| index.occurrences(symbol).filter(|it| it.role == Role::Moved).exactly_one().ok();
    Some((only_place(from)?.span, only_place(to)?.span))
}

/// Refuses a name that is not valid, or that already means something anywhere but at `allowed`.
pub(crate) fn check_free(index: &Index<'_>, symbol: &Symbol, allowed: Option<Span>) -> Result<(), Diagnostic> {
    let name = &symbol.name;
    let word = name.word().as_str();
    if !is_identifier(word) {
        return Err(refusal(format!("\"{word}\" is not a valid name."))
            .hint("start with a letter or an underscore, and use only letters, digits, underscores and dashes"));
    }
    if matches!(name, Name::Variable(_)) && RESERVED_VARIABLES.contains(&word) {
        return Err(refusal(format!("\"{word}\" means something else in a module block, so no variable may have it.")));
    }
    if let Some(span) = name.declaration_in(index.module(symbol.module)) {
        return Err(refusal(format!("{name} is already declared.")).at(span));
    }
    let Some(other) = index.occurrences(symbol).find(|occurrence| Some(occurrence.span) != allowed) else {
        return Ok(());
    };
    let reason = match other.role {
        Role::Moved | Role::Removed => format!("{name} was used before, and a state may still hold its objects."),
        _ => format!("{name} is not declared, but it is already used, and that use would take effect."),
    };
    Err(refusal(reason).at(other.span).hint("choose another name, or remove this use"))
}

/// The declaration outside override files. A `.tofu` file and the `.tf` file that it hides may each have one, and then
/// one of the two engines would not see the `moved` block.
fn sole_declaration<'i>(index: &'i Index<'_>, symbol: &Symbol) -> Result<&'i Occurrence, Diagnostic> {
    let is_override = |occurrence: &Occurrence| {
        let source = index.config.sources.get(occurrence.span.file);
        source.is_some_and(|source| FileRole::of(&source.name) == Some(FileRole::Override))
    };
    let declarations = index.occurrences(symbol).filter(|it| it.role == Role::Declaration && !is_override(it));
    match declarations.collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => {
            Err(refusal(format!("{} is declared both for Terraform and, in a .tofu file, for OpenTofu.", symbol.name)))
        }
    }
}
