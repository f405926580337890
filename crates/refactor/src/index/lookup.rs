//! Finds what the addresses on a command line name.

use std::sync::Arc;

use oxisol_config::{ModuleId, ROOT};
use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::{Block, Diagnostic, Source, Span};

use super::{Index, Role};
use crate::layout::with_comments;
use crate::{Name, Symbol, refusal};

/// A top-level block in the native syntax.
pub(crate) struct Declaration<'i> {
    pub source: Arc<Source>,
    pub block: &'i Block,
    /// The block's whole lines, with its comments.
    pub lines: Span,
}

impl Index<'_> {
    /// Reads an address such as `module.net.var.cidr`. Its last part need not be declared.
    pub(crate) fn parse(&self, address: &str) -> Result<Symbol, Diagnostic> {
        self.parse_in(ROOT, address)
    }

    fn parse_in(&self, module: ModuleId, address: &str) -> Result<Symbol, Diagnostic> {
        let invalid = |why: &str| {
            Diagnostic::error("Invalid address", format!("`{address}` {why}.")).hint(
                "addresses look like aws_vpc.main, data.aws_ami.base, module.net, local.tags or module.net.var.cidr",
            )
        };
        if address.contains('[') {
            return Err(invalid("has an instance key, and only a whole block can be refactored"));
        }
        let resource = |mode, type_name: &str, name: &str| {
            Name::Resource(ResourceName { mode, type_name: type_name.into(), name: name.into() })
        };
        let name = match address.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["module", call, rest] => {
                let callee = self.config.modules[module].children.get(call);
                return self.parse_in(*callee.ok_or_else(|| self.undeclared(module, &Name::Call(call.into())))?, rest);
            }
            ["module", word] => Name::Call(word.into()),
            ["var", word] => Name::Variable(word.into()),
            ["local", word] => Name::Local(word.into()),
            ["output", word] => Name::Output(word.into()),
            [type_name, name] if Mode::of_keyword(type_name).is_none() => resource(Mode::Managed, type_name, name),
            [keyword, type_name, name] if let Some(mode) = Mode::of_keyword(keyword) => resource(mode, type_name, name),
            _ => return Err(invalid("does not name a declaration")),
        };
        Ok(self.symbol(module, name))
    }

    pub(super) fn undeclared(&self, module: ModuleId, name: &Name) -> Diagnostic {
        let declarations = self.occurrences.iter().filter(|it| it.role == Role::Declaration);
        let in_module = declarations.filter(|it| it.symbol.module == self.canonical(module));
        let known: Vec<String> = in_module.map(|it| it.symbol.name.to_string()).collect();
        let owner = if module == ROOT { "The root module" } else { &self.config.modules[module].directory };
        refusal(format!("{owner} does not declare {name}."))
            .suggest(&name.to_string(), known.iter().map(String::as_str))
    }

    /// The block that declares a symbol. Refuses one whose text cannot be rewritten in a single place.
    pub(crate) fn declaration(&self, symbol: &Symbol) -> Result<Declaration<'_>, Diagnostic> {
        self.check_editable(symbol)?;
        let name = &symbol.name;
        let mut labels = self.occurrences(symbol).filter(|it| it.role == Role::Declaration).map(|it| it.span);
        let label = labels.next().ok_or_else(|| self.undeclared(symbol.module, name))?;
        if let Some(second) = labels.next() {
            return Err(refusal(format!("{name} is declared in more than one file."))
                .at(second)
                .related(label, "also declared here")
                .hint("first merge the blocks into one"));
        }
        let source = self.config.sources.get(label.file).filter(|source| !source.name.ends_with(".json"));
        let Some((source, blocks)) = source.zip(self.blocks.get(&label.file)) else {
            return Err(refusal(format!("{name} is declared in JSON, where only a rename can edit it.")).at(label));
        };
        let position = blocks.partition_point(|block| block.span.end <= label.start);
        let Some(block) = blocks.get(position).filter(|block| block.header_span.contains(label)) else {
            return Err(refusal(format!("{name} is part of another block.")).at(label));
        };
        let lines = with_comments(&source, blocks[..position].last(), block);
        Ok(Declaration { source, block, lines })
    }
}
