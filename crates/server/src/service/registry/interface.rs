//! A published module's inputs and outputs, as its files write them. Nothing is evaluated.

use std::collections::BTreeMap;

use bytes::Bytes;
use oxisol_syntax::{Block, BodySchema, Diagnostics, ExprKind, Source, Sources, parse_file, parse_json_file};
use tokio::task::spawn_blocking;

use crate::error::{Result, ensure};
use crate::service::archives;

const README: &str = "README.md";

#[derive(Default)]
pub(crate) struct Interface {
    pub(crate) inputs: BTreeMap<String, Declaration>,
    pub(crate) outputs: BTreeMap<String, Declaration>,
    pub(crate) readme: String,
}

/// A `variable` or an `output` block.
#[derive(Default)]
pub(crate) struct Declaration {
    pub(crate) description: String,
    /// Empty if it has none.
    pub(crate) type_text: String,
    pub(crate) default: Option<String>,
    pub(crate) is_sensitive: bool,
}

fn is_configuration(path: &str) -> bool {
    let native = path.trim_end_matches(".json");
    !path.split('/').any(|part| part.starts_with('.')) && (native.ends_with(".tf") || native.ends_with(".tofu"))
}

/// Of the module at the archive's top. It fails for an archive that no client could use.
pub(crate) async fn read(archive: Bytes) -> Result<Interface> {
    let mut files = archives::texts(archive, |path| path == README || is_configuration(path)).await?;
    let readme = files.remove(README).unwrap_or_default();
    // Some packages have only modules in folders.
    ensure(!files.is_empty(), "The archive has no .tf file.")?;
    files.retain(|path, _| !path.contains('/'));
    spawn_blocking(move || {
        let sources = Sources::new();
        let mut diagnostics = Diagnostics::new();
        let mut interface = Interface { readme, ..Interface::default() };
        // An override file has the last word.
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(path, _)| path.contains("override."));
        for (path, text) in &files {
            if let Some(source) = diagnostics.take(sources.load(path.as_str(), text.as_bytes())) {
                interface.add(&source, path.ends_with(".json"), &mut diagnostics);
            }
        }
        if diagnostics.has_errors() { Err(archives::refusal(&diagnostics, &sources)) } else { Ok(interface) }
    })
    .await?
}

impl Interface {
    fn add(&mut self, source: &Source, is_json: bool, diagnostics: &mut Diagnostics) {
        let body = diagnostics.absorb(if is_json { parse_json_file(source) } else { parse_file(source) });
        let (content, ..) =
            body.partial_content(&BodySchema::new().block("variable", ["name"]).block("output", ["name"]));
        for block in &content.blocks {
            let declarations = if block.kind == "variable" { &mut self.inputs } else { &mut self.outputs };
            declarations.entry(block.labels[0].text.to_string()).or_default().add(block, source);
        }
    }
}

impl Declaration {
    fn add(&mut self, block: &Block, source: &Source) {
        let schema = BodySchema::new().optional(["description", "type", "default", "sensitive", "ephemeral"]);
        let (content, ..) = block.body.partial_content(&schema);
        let written = |name: &str| content.get(name).map(|attribute| source.slice(attribute.expr.span).to_owned());
        if let Some(description) = content.get("description") {
            let plain = if let ExprKind::Literal(value) = &description.expr.kind { value.as_str() } else { None };
            self.description = plain.unwrap_or(source.slice(description.expr.span).trim_matches('"')).trim().into();
        }
        if let Some(text) = written("type") {
            self.type_text = text;
        }
        self.default = written("default").or(self.default.take());
        self.is_sensitive |=
            ["sensitive", "ephemeral"].iter().any(|name| written(name).is_some_and(|it| it != "false"));
    }
}
