//! Errors and warnings, as data. Rendering them is another crate's job.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Code, Fix, Span, did_you_mean};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// One error or warning. It is one pointer wide, and dereferences to its [`DiagnosticData`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<DiagnosticData>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiagnosticData {
    pub severity: Severity,
    /// `None` for a provider's diagnostics, and for kinds that no program needs to tell apart.
    pub code: Option<Code>,
    /// Where Terraform has the same diagnostic, this is its summary word for word, because tools match on it.
    pub summary: String,
    pub detail: String,
    pub span: Option<Span>,
    /// The resource instance concerned.
    pub address: Option<String>,
    pub values: Vec<DiagnosticValue>,
    /// Other places that take part in the mistake, such as the first of two declarations.
    pub related: Vec<Related>,
    /// What to do about it, for people. May have several lines.
    pub hint: Option<String>,
    /// What to do about it, for programs. The hint shows the same edits as text to paste.
    pub fixes: Vec<Fix>,
}

/// A second place that a diagnostic is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Related {
    pub span: Span,
    /// What the place is, such as `first declared here`. It never quotes a value, which could be a secret.
    pub label: &'static str,
}

/// A value involved in a diagnostic, such as `var.x` and `is "a"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiagnosticValue {
    pub reference: String,
    pub statement: String,
}

impl Diagnostic {
    #[cold]
    pub fn new(severity: Severity, summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic(Box::new(DiagnosticData {
            severity,
            code: None,
            summary: summary.into(),
            detail: detail.into(),
            span: None,
            address: None,
            values: Vec::new(),
            related: Vec::new(),
            hint: None,
            fixes: Vec::new(),
        }))
    }

    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, summary, detail)
    }

    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, summary, detail)
    }

    /// The same kind of diagnostic at the same place, with `detail` in place of all that could show a secret.
    #[must_use]
    pub fn redacted(&self, detail: impl Into<String>) -> Diagnostic {
        let mut redacted = Diagnostic::new(self.severity, &self.summary, detail).at(self.span);
        redacted.code = self.code;
        redacted
    }

    /// The same diagnostic with another summary, for a case that Terraform names differently.
    #[must_use]
    pub fn titled(mut self, summary: impl Into<String>) -> Diagnostic {
        self.0.summary = summary.into();
        self
    }

    /// The same diagnostic under the summary of the step that failed. Its own summary then opens the detail.
    ///
    /// Terraform gives some steps one summary whatever the cause, and tools retry a command when they see it.
    #[must_use]
    pub fn during(mut self, step: &str) -> Diagnostic {
        if self.summary != step {
            self.0.detail = format!("{}. {}", self.summary, self.detail);
        }
        self.titled(step)
    }

    #[must_use]
    pub fn code(mut self, code: Code) -> Diagnostic {
        self.0.code = Some(code);
        self
    }

    /// Adds a second place. A span that is nowhere adds nothing.
    #[must_use]
    pub fn related(mut self, span: Span, label: &'static str) -> Diagnostic {
        if span != Span::default() {
            self.0.related.push(Related { span, label });
        }
        self
    }

    /// Sets the place. Takes a `Span` or an `Option<Span>`.
    #[must_use]
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Diagnostic {
        self.0.span = span.into().filter(|span| *span != Span::default());
        self
    }

    /// Sets the place, unless there is one already.
    #[must_use]
    pub fn or_at(self, span: Span) -> Diagnostic {
        if self.span.is_some() { self } else { self.at(span) }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Diagnostic {
        self.0.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn address(mut self, address: impl ToString) -> Diagnostic {
        self.0.address = Some(address.to_string());
        self
    }

    #[must_use]
    pub fn value(mut self, reference: impl Into<String>, statement: impl Into<String>) -> Diagnostic {
        self.0.values.push(DiagnosticValue { reference: reference.into(), statement: statement.into() });
        self
    }

    /// Ends the detail with `Did you mean "x"?` if a candidate is close to `name`.
    #[must_use]
    pub fn suggest<'a>(mut self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        if let Some(close) = did_you_mean(name, candidates) {
            self.0.detail.push_str(&format!(" Did you mean \"{close}\"?"));
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn has_code(&self, code: Code) -> bool {
        self.code == Some(code)
    }
}

impl Deref for Diagnostic {
    type Target = DiagnosticData;

    fn deref(&self) -> &DiagnosticData {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut DiagnosticData {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.detail.is_empty() { "" } else { ": " };
        write!(formatter, "{}{separator}{}", self.summary, self.detail)
    }
}

impl std::error::Error for Diagnostic {}

/// A list of diagnostics. It dereferences to a `Vec`, for `push`, `iter`, `retain` and the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Diagnostics {
        Diagnostics::default()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    /// Keeps the diagnostics of a failure, and gives the value of a success.
    pub fn take<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.0.extend(error.into());
                None
            }
        }
    }

    /// Keeps the diagnostics of a `(value, diagnostics)` pair, and gives the value.
    pub fn absorb<T>(&mut self, (value, diagnostics): (T, Diagnostics)) -> T {
        self.0.extend(diagnostics);
        value
    }
}

impl Deref for Diagnostics {
    type Target = Vec<Diagnostic>;

    fn deref(&self) -> &Vec<Diagnostic> {
        &self.0
    }
}

impl DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Vec<Diagnostic> {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    fn from(list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics(list)
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(items: I) -> Diagnostics {
        Diagnostics(items.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Diagnostics {
    type Item = &'a Diagnostic;
    type IntoIter = std::slice::Iter<'a, Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}
