//! Decodes `encryption` blocks. Later ones override earlier ones, argument by argument.

use std::collections::BTreeMap;
use std::sync::Arc;

use oxisol_context::Context;
use oxisol_model::BlockSchema;
use oxisol_net::Arguments;
use oxisol_syntax::{Block, Body, BodySchema, Content, Diagnostic, Diagnostics, Expr, ExprKind};
use oxisol_value::{Type, Value};

use super::aes_gcm::AesGcm;
use super::keys::{self, KeyProvider};
use super::{Cipher, Encryption, Method};
use crate::settings::conform;

type Result<T> = std::result::Result<T, Diagnostics>;

const INVALID: &str = "Invalid encryption configuration";

struct Decoder<'a> {
    context: &'a Context,
    evaluate: &'a dyn Fn(&Expr) -> crate::Result<Value>,
    /// Key providers and methods, by their addresses.
    declared: BTreeMap<String, Block>,
    /// `None` while one is being made.
    providers: BTreeMap<String, Option<Arc<KeyProvider>>>,
}

pub(super) fn decode(
    context: &Context,
    bodies: &[Body],
    evaluate: &dyn Fn(&Expr) -> crate::Result<Value>,
) -> Result<Encryption> {
    let schema = BodySchema::new().block("key_provider", ["type", "name"]).block("method", ["type", "name"]);
    let schema = schema.block("state", []).block("plan", []).block("remote_state_data_sources", []);
    let mut decoder =
        Decoder { context, evaluate, declared: merged_blocks(bodies, &schema)?, providers: BTreeMap::new() };
    let target = |name: &str| {
        // An override must not be able to switch `enforced` off, so each body is asked.
        let mut own = Vec::new();
        for body in bodies {
            own.extend(content(body, &schema)?.blocks_of(name).map(|block| block.body.clone()));
        }
        Ok::<_, Diagnostics>(own)
    };
    let state = decoder.cipher(&target("state")?)?;
    let plan = decoder.cipher(&target("plan")?)?;
    let remote = target("remote_state_data_sources")?;

    // A data source is not told its own name, and a method that fails to open a state does no harm: all are tried.
    let schema = BodySchema::new().block("default", []).block("remote_state_data_source", ["name"]);
    let sources = merged_blocks(&remote, &schema)?;
    let mut remote_states = Cipher(if sources.contains_key("default") { Vec::new() } else { vec![None] });
    for block in sources.values() {
        remote_states.0.extend(decoder.cipher(std::slice::from_ref(&block.body))?.0);
    }
    Ok(Encryption { state, plan, remote_states })
}

fn content(body: &Body, schema: &BodySchema) -> Result<Content> {
    let (content, diagnostics) = body.content(schema);
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(content) }
}

/// By their kinds and labels, joined with dots.
fn merged_blocks(bodies: &[Body], schema: &BodySchema) -> Result<BTreeMap<String, Block>> {
    let mut merged = BTreeMap::<String, Block>::new();
    for body in bodies {
        let mut seen = std::collections::BTreeSet::new();
        for block in content(body, schema)?.blocks {
            let address = block.labels.iter().fold(block.kind.to_string(), |text, label| text + "." + &label.text);
            if !seen.insert(address.clone()) {
                return Err(Diagnostic::error(INVALID, format!("{address} is declared twice."))
                    .at(block.header_span)
                    .into());
            }
            merged.entry(address).and_modify(|base| base.body = base.body.merge(&block.body)).or_insert(block);
        }
    }
    Ok(merged)
}

impl Decoder<'_> {
    /// From the bodies of one `state`, `plan` or data source block, or from none.
    fn cipher(&mut self, bodies: &[Body]) -> Result<Cipher> {
        let schema = BodySchema::new().optional(["method", "enforced"]).block("fallback", []);
        let mut methods = Vec::new();
        let mut enforced = None;
        // The block itself, then its `fallback`, then the `fallback` in that, and so on.
        let mut level = bodies.to_vec();
        while let Some(place) = level.first().map(|body| body.span) {
            let contents = level.iter().map(|body| content(body, &schema)).collect::<Result<Vec<_>>>()?;
            for attribute in contents.iter().filter_map(|content| content.get("enforced")) {
                if self.flag(&attribute.expr)? {
                    enforced.get_or_insert(attribute.span);
                }
            }
            let Some(method) = contents.iter().rev().find_map(|content| content.get("method")) else {
                return Err(Diagnostic::error(INVALID, "This block names no method.")
                    .at(place)
                    .hint(format!("set `method`, here or in {}", super::VARIABLE))
                    .into());
            };
            methods.push(self.method(&method.expr)?);
            level = contents.iter().flat_map(|it| it.blocks_of("fallback")).map(|block| block.body.clone()).collect();
        }
        if let Some(span) = enforced
            && methods.iter().any(Option::is_none)
        {
            let detail = "Encryption is enforced, so the `unencrypted` method cannot be used, even as a fallback.";
            return Err(Diagnostic::error(INVALID, detail).at(span).into());
        }
        Ok(Cipher(methods))
    }

    fn method(&mut self, reference: &Expr) -> Result<Option<Arc<dyn Method>>> {
        let (name, block) = self.resolve(reference, "method")?;
        match block.labels[0].text.as_str() {
            "unencrypted" => content(&block.body, &BodySchema::new()).map(|_| None),
            "aes_gcm" => {
                let content = content(&block.body, &BodySchema::new().required("keys").optional(["aad"]))?;
                let Some(keys) = content.get("keys") else { return Err(Diagnostics::new()) };
                let additional_data =
                    content.get("aad").map(|it| self.bytes(&it.expr)).transpose()?.unwrap_or_default();
                Ok(Some(Arc::new(AesGcm { name, keys: self.provider(&keys.expr)?, additional_data })))
            }
            other => Err(unsupported(&block, other, "aes_gcm and unencrypted")),
        }
    }

    fn provider(&mut self, reference: &Expr) -> Result<Arc<KeyProvider>> {
        let (name, block) = self.resolve(reference, "key_provider")?;
        if let Some(known) = self.providers.get(&name) {
            let cycle = || Diagnostic::error(INVALID, format!("{name} depends on itself.")).at(reference.span).into();
            return known.clone().ok_or_else(cycle);
        }
        self.providers.insert(name.clone(), None);
        let kind = block.labels[0].text.as_str();
        let schema =
            keys::schema(kind).ok_or_else(|| unsupported(&block, kind, "pbkdf2, aws_kms, gcp_kms and openbao"))?;
        let content = content(&block.body, &provider_body_schema(kind, &schema))?;
        let chain = content.get("chain").map(|chain| self.provider(&chain.expr)).transpose()?;

        let mut values = Vec::new();
        for attribute in content.attributes.iter().filter(|attribute| attribute.name != "chain") {
            values.push((attribute.name.clone(), self.value(&attribute.expr)?));
        }
        for nested in &content.blocks {
            let attributes = nested.body.attributes().0.into_iter();
            let fields = attributes.map(|it| Ok((it.name, self.value(&it.expr)?))).collect::<Result<Vec<_>>>()?;
            values.push((nested.kind.clone(), Value::object(fields)));
        }
        let provider = conform(&schema, &Value::object(values), &name)
            .and_then(|values| KeyProvider::new(kind, &Arguments::new(self.context, &name, values), chain));
        // The block itself may be one line, with the passphrase on it.
        let provider = Arc::new(provider.map_err(|error| error.or_at(reference.span))?);
        self.providers.insert(name, Some(provider.clone()));
        Ok(provider)
    }

    /// The address and block that an expression refers to, directly or through conditions.
    fn resolve(&self, expr: &Expr, root: &str) -> Result<(String, Block)> {
        match &expr.kind {
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => return self.resolve(inner, root),
            ExprKind::JsonString(string) if expr.as_traversal().is_none() => {
                return self.resolve(&string.template, root);
            }
            ExprKind::Conditional(it) => {
                return self.resolve(if self.flag(&it.condition)? { &it.if_true } else { &it.if_false }, root);
            }
            _ => {}
        }
        let address = expr.as_traversal().map(|it| it.to_string()).unwrap_or_default();
        let candidates = || self.declared.keys().map(String::as_str).filter(|name| name.starts_with(root));
        let found = self.declared.get(&address).filter(|block| block.kind == root).ok_or_else(|| {
            Diagnostic::error(INVALID, format!("This must name a declared {root}, as {root}.TYPE.NAME."))
                .suggest(&address, candidates())
                .at(expr.span)
        })?;
        Ok((address, found.clone()))
    }

    fn value(&self, expr: &Expr) -> Result<Value> {
        let value = (self.evaluate)(expr)?.unmarked_deep();
        if !value.is_wholly_known() {
            return Err(Diagnostic::error(INVALID, "This value must be known before the plan.").at(expr.span).into());
        }
        Ok(value)
    }

    fn flag(&self, expr: &Expr) -> Result<bool> {
        let flag = oxisol_value::convert(&self.value(expr)?, &Type::Bool).ok().and_then(|value| value.as_bool());
        flag.ok_or_else(|| Diagnostic::error(INVALID, "This must be true or false.").at(expr.span).into())
    }

    fn bytes(&self, expr: &Expr) -> Result<Vec<u8>> {
        let byte = |value: &Value| u8::try_from(value.as_number()?.to_i64()?).ok();
        let bytes = self.value(expr)?.elements().and_then(|elements| elements.iter().map(byte).collect());
        bytes.ok_or_else(|| {
            Diagnostic::error(INVALID, "This must be a list of numbers from 0 to 255.").at(expr.span).into()
        })
    }
}

/// What the block of a key provider may hold, given the `schema` of its plain values.
fn provider_body_schema(kind: &str, schema: &BlockSchema) -> BodySchema {
    let mut body = BodySchema::new().optional(schema.members().iter().map(|member| member.name.as_str()));
    if kind == "pbkdf2" {
        body = body.optional(["chain"]);
    }
    // Nested objects may be written as blocks too.
    for member in schema.members().iter().filter(|member| member.nested.is_some()) {
        body = body.block(member.name.clone(), []);
    }
    body
}

fn unsupported(block: &Block, kind: &str, supported: &str) -> Diagnostics {
    let detail = format!("Oxisol has no {} of the type {kind:?}. It has {supported}.", block.kind);
    let what = if block.kind == "method" { "encryption method" } else { "key_provider" };
    Diagnostic::error(format!("Error fetching {what} {kind:?}"), detail).at(block.header_span).into()
}
