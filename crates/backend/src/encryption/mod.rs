//! OpenTofu's encryption of states and plans, in its format. A journal is encrypted as its state is.

#[cfg(feature = "remote")]
mod aes_gcm;
#[cfg(feature = "remote")]
mod block;
#[cfg(feature = "remote")]
mod keys;
#[cfg(feature = "remote")]
mod openbao;
#[cfg(all(test, feature = "remote"))]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_syntax::{Body, BodySchema, Diagnostic, Diagnostics, Expr, Sources};
use oxisol_value::Value;

use crate::Result;

const VARIABLE: &str = "TF_ENCRYPTION";

/// What is encrypted, and how. The default encrypts nothing.
#[derive(Clone, Default)]
pub struct Encryption {
    pub(crate) state: Cipher,
    pub(crate) plan: Cipher,
    /// For the states of `terraform_remote_state`.
    pub(crate) remote_states: Cipher,
}

/// Writes with its first method, and reads with any. `None`, or having no method, stands for no encryption.
#[derive(Clone, Default)]
pub(crate) struct Cipher(Vec<Option<Arc<dyn Method>>>);

pub(crate) struct Opened {
    pub(crate) plain: Bytes,
    /// The data was not stored by the first method, so it is due to be written again.
    pub(crate) needs_reencryption: bool,
}

trait Method: Send + Sync {
    fn seal(&self, plain: &[u8]) -> Result<Vec<u8>>;
    fn open(&self, sealed: &[u8]) -> Result<Vec<u8>, String>;
}

impl Encryption {
    /// Whether [`Self::new`] may have a rule for saved plans. It needs no variables to tell.
    pub fn may_apply_to_plans(context: &Context, block: Option<&Body>) -> bool {
        let has_plan = |body: &Body| !body.content(&BodySchema::new().block("plan", [])).0.blocks.is_empty();
        block.is_some_and(has_plan) || from_environment(context).is_some()
    }

    /// From the body of the `encryption` block and from `TF_ENCRYPTION`, which is added to `sources` and wins.
    /// `evaluate` gives the value of an expression of variables and local values. No key is made until it is needed.
    pub fn new(
        context: &Context,
        block: Option<&Body>,
        sources: &Sources,
        evaluate: &dyn Fn(&Expr) -> Result<Value>,
    ) -> Result<Self, Diagnostics> {
        let mut bodies = Vec::from_iter(block.cloned());
        if let Some(text) = from_environment(context) {
            let is_json = text.trim_start().starts_with('{');
            let parse = if is_json { oxisol_syntax::parse_json_file } else { oxisol_syntax::parse_file };
            let (body, diagnostics) = parse(&sources.insert(VARIABLE, text));
            if diagnostics.has_errors() {
                return Err(without_excerpts(diagnostics, sources));
            }
            bodies.push(body);
        }
        if bodies.is_empty() {
            return Ok(Self::default());
        }
        decode(context, &bodies, evaluate).map_err(|diagnostics| without_excerpts(diagnostics, sources))
    }
}

fn from_environment(context: &Context) -> Option<&str> {
    context.variable(VARIABLE).filter(|text| !text.trim().is_empty())
}

#[cfg(feature = "remote")]
use self::block::decode;

#[cfg(not(feature = "remote"))]
fn decode(_: &Context, _: &[Body], _: &dyn Fn(&Expr) -> Result<Value>) -> Result<Encryption, Diagnostics> {
    Err(Diagnostic::error("Unsupported encryption", "This build of Oxisol was made without encryption.").into())
}

/// An excerpt of the variable would print its passphrase.
fn without_excerpts(mut diagnostics: Diagnostics, sources: &Sources) -> Diagnostics {
    for diagnostic in diagnostics.iter_mut() {
        if let Some(place) = diagnostic.span.map(|span| sources.location(span)).filter(|it| it.starts_with(VARIABLE)) {
            diagnostic.detail = format!("{place}: {}", diagnostic.detail);
            diagnostic.span = None;
        }
    }
    diagnostics
}

/// Looks only at the end, where OpenTofu puts the envelope's version.
pub(crate) fn is_sealed(bytes: &[u8]) -> bool {
    let tail = &bytes[bytes.len().saturating_sub(64)..];
    let tail: Vec<u8> = tail.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    bytes.starts_with(b"{") && tail.ends_with(br#""encryption_version":"v0"}"#)
}

impl Cipher {
    pub(crate) fn encrypts(&self) -> bool {
        matches!(self.0.first(), Some(Some(_)))
    }

    pub(crate) fn seal(&self, plain: Bytes) -> Result<Bytes> {
        match self.0.first() {
            Some(Some(method)) => Ok(method.seal(&plain)?.into()),
            _ => Ok(plain),
        }
    }

    /// `origin` names the data in an error.
    pub(crate) fn open(&self, stored: Bytes, origin: &str) -> Result<Opened> {
        if !is_sealed(&stored) {
            if !self.0.is_empty() && self.0.iter().all(Option::is_some) {
                return Err(Diagnostic::error("Expected encrypted data", format!("{origin} is not encrypted."))
                    .hint("to encrypt it, add a `fallback` block with an `unencrypted` method until the next apply"));
            }
            return Ok(Opened { plain: stored, needs_reencryption: self.encrypts() });
        }
        let mut detail = format!("{origin} is encrypted, and no configured method opens it.");
        for (position, method) in self.0.iter().enumerate() {
            let Some(method) = method else { continue };
            match method.open(&stored) {
                Ok(plain) => return Ok(Opened { plain: plain.into(), needs_reencryption: position > 0 }),
                Err(why) => detail += &format!("\n  {why}"),
            }
        }
        Err(Diagnostic::error("Cannot decrypt", detail)
            .hint("give its key in the `encryption` block or in TF_ENCRYPTION; keep an old key as a `fallback`"))
    }
}
