//! A policy set as a folder: `policies.hcl`, and the Rego modules beside it.

use std::collections::BTreeMap;

use oxisol_syntax::{Block, BodySchema, Content, Diagnostic, Diagnostics, ExprKind, Sources, parse_file};

use crate::{Enforcement, Policy, PolicySet, check_syntax};

const MANIFEST: &str = "policies.hcl";
pub(crate) const DATA: &str = "data.json";
/// OPA reads these too. Without them a policy would find its data undefined, and pass.
const YAML_DATA: [&str; 2] = ["data.yaml", "data.yml"];

/// Whether [`PolicySet::of_files`] needs the file at this path.
pub fn is_part_of_set(path: &str) -> bool {
    let name = file_name(path);
    let is_module = name.ends_with(".rego") && !name.ends_with("_test.rego");
    let is_hidden = path.split('/').any(|part| part.starts_with('.'));
    !is_hidden && (path == MANIFEST || is_module || name == DATA || YAML_DATA.contains(&name))
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl PolicySet {
    /// `files` are texts by their paths from the set's folder. Errors in `policies.hcl` point into `sources`.
    pub fn of_files(name: &str, mut files: BTreeMap<String, String>, sources: &Sources) -> Result<Self, Diagnostics> {
        let invalid = |detail: String| Diagnostic::error("Invalid policy set", detail);
        let manifest = files.remove(MANIFEST).ok_or_else(|| invalid(format!("It has no {MANIFEST} at its top.")))?;
        let source = sources.load(MANIFEST, manifest.as_bytes())?;
        let (body, mut diagnostics) = parse_file(&source);
        let content = diagnostics.absorb(body.content(&BodySchema::new().block("policy", ["name"])));
        let mut policies = Vec::new();
        for block in &content.blocks {
            let policy = decode_policy(block, &mut diagnostics);
            policies.extend(diagnostics.take(policy));
        }
        if content.blocks.is_empty() {
            diagnostics.push(invalid(format!("{MANIFEST} has no policy block.")));
        }
        for (path, text) in &files {
            if YAML_DATA.contains(&file_name(path)) {
                diagnostics.push(invalid(format!("{path} is not supported.")).hint(format!("write it as {DATA}")));
            } else if let Err(why) = check_syntax(path, text) {
                diagnostics.push(invalid(why));
            }
        }
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        Ok(Self { name: name.into(), is_overridable: false, policies, files })
    }
}

fn decode_policy(block: &Block, diagnostics: &mut Diagnostics) -> Result<Policy, Diagnostic> {
    let schema = BodySchema::new().required("query").optional(["enforcement_level", "description"]);
    let content = diagnostics.absorb(block.body.content(&schema));
    let mut enforcement = Enforcement::Advisory;
    if let Some(level) = text(&content, "enforcement_level")? {
        let detail = "An enforcement_level is \"advisory\" or \"mandatory\".";
        enforcement = level.parse().map_err(|_| Diagnostic::error("Invalid policy", detail).at(block.header_span))?;
    }
    Ok(Policy {
        name: block.labels[0].text.to_string(),
        description: text(&content, "description")?.unwrap_or_default(),
        query: text(&content, "query")?.unwrap_or_default(),
        enforcement,
    })
}

/// Nothing is evaluated, since the server reads these files too.
fn text(content: &Content, name: &str) -> Result<Option<String>, Diagnostic> {
    let Some(attribute) = content.get(name) else { return Ok(None) };
    if let ExprKind::Literal(value) = &attribute.expr.kind
        && let Some(text) = value.as_str()
    {
        return Ok(Some(text.into()));
    }
    Err(Diagnostic::error("Invalid policy", format!("{name} must be a plain string.")).at(attribute.expr.span))
}
