//! Why a request failed. Clients retry a 5xx, so only a fault that may pass is one.

use std::fmt::{self, Display};

use axum::http::StatusCode;
use jiff::Timestamp;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub(crate) status: StatusCode,
    /// Sentences. For a 5xx they are for the operator only.
    pub(crate) detail: String,
    /// For the outbox: another server has asked for no attempt before this time.
    pub(crate) retry_at: Option<Timestamp>,
}

impl Error {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), retry_at: None }
    }

    pub(crate) fn unauthenticated() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "The token is missing, unknown or expired.")
    }

    /// Also for what exists in an organization or a workspace that the caller may not see.
    pub(crate) fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "It does not exist, or you may not see it.")
    }

    pub(crate) fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    /// What the caller is told. The cause of a 5xx goes to the log instead.
    pub(crate) fn into_public(self) -> Self {
        if !self.status.is_server_error() {
            return self;
        }
        tracing::error!(cause = self.detail, "a request failed");
        Self::new(self.status, "The server failed; its log says why. Try again.")
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

impl Error {
    pub(crate) fn database(cause: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("The database failed: {cause}."))
    }

    pub(crate) fn transaction_undone() -> Self {
        Self::database("the transaction was undone")
    }

    /// Without the panic's message, which could quote a secret. The log has its place.
    pub(crate) fn panicked() -> Self {
        Self::internal("The server panicked, which is a bug in Oxisol.")
    }

    /// A unique index refused a record.
    pub(crate) fn taken() -> Self {
        Self::invalid("The name has already been taken.")
    }

    /// A foreign key refused a change.
    pub(crate) fn in_use() -> Self {
        Self::conflict("It is still in use, or needs something that was just deleted.")
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        if error.is_panic() { Self::panicked() } else { Self::internal(error) }
    }
}

/// Refuses the request as invalid unless `holds`.
pub(crate) fn ensure(holds: bool, detail: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(detail)) }
}
