//! Why a call failed, and the limits on the size of a result.

/// The most elements that one result may hold.
pub(super) const MOST_ELEMENTS: usize = 10_000_000;
/// The most bytes that one string may hold.
pub(super) const MOST_BYTES: usize = 256 << 20;

pub(super) type Result<T = oxisol_value::Value> = std::result::Result<T, FunctionError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FunctionError {
    /// The position of the argument at fault, if it is one argument.
    pub argument: Option<usize>,
    /// A clause in lower case with no full stop. It never shows any part of a marked argument.
    pub message: String,
    /// The call is valid but past a limit of ours, so `try` and `can` must not take this for its answer.
    pub fatal: bool,
    pub(crate) fault: Fault,
    /// A better message that quotes the arguments.
    revealing: Option<String>,
}

/// The kinds of failure that Terraform gives summaries of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The argument is null, or not of a type that the function takes.
    Mismatch,
    TooFewArguments,
    TooManyArguments,
    UnknownFunction,
    Other,
}

impl FunctionError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { argument: None, message: message.into(), fatal: false, fault: Fault::Other, revealing: None }
    }

    pub fn at(argument: usize, message: impl Into<String>) -> Self {
        Self { argument: Some(argument), ..Self::new(message) }
    }

    pub(super) fn mismatch(argument: usize, message: impl Into<String>) -> Self {
        Self { fault: Fault::Mismatch, ..Self::at(argument, message) }
    }

    pub fn unknown_function(message: impl Into<String>) -> Self {
        Self::new(message).because(Fault::UnknownFunction)
    }

    pub(crate) fn because(self, fault: Fault) -> Self {
        Self { fault, ..self }
    }

    pub(super) fn past_limit(message: impl Into<String>) -> Self {
        Self { fatal: true, ..Self::new(message) }
    }

    /// Offers a message that quotes the arguments, to be used if none of them is marked.
    pub(super) fn or_revealing(self, message: impl Into<String>) -> Self {
        Self { revealing: Some(message.into()), ..self }
    }

    pub(super) fn settle(mut self, may_reveal: bool) -> Self {
        if let Some(message) = self.revealing.take()
            && may_reveal
        {
            self.message = message;
        }
        self
    }
}

pub(super) fn check_elements(count: usize) -> Result<()> {
    if count > MOST_ELEMENTS {
        return Err(FunctionError::past_limit("the result would hold more than the limit of 10,000,000 values"));
    }
    Ok(())
}

pub(super) fn check_bytes(count: usize) -> Result<()> {
    if count > MOST_BYTES {
        return Err(FunctionError::past_limit("the result would be longer than the limit of 256 MiB"));
    }
    Ok(())
}
