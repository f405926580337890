//! Why a request failed. Clients retry a 5xx, so only a fault that may pass is one.

use std::fmt::{self, Display};

use axum::http::StatusCode;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub(crate) status: StatusCode,
    /// Sentences. For a 5xx they are for the operator only.
    pub(crate) detail: String,
}

impl Error {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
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

    fn taken() -> Self {
        Self::invalid("The name has already been taken.")
    }

    fn in_use() -> Self {
        Self::conflict("It is still in use, or needs something that was just deleted.")
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => Self::taken(),
            Some(cause) if cause.is_foreign_key_violation() => Self::in_use(),
            _ => Self::database(error),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi::{SQLITE_CONSTRAINT_FOREIGNKEY, SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
        match error.sqlite_error().map(|cause| cause.extended_code) {
            Some(SQLITE_CONSTRAINT_UNIQUE | SQLITE_CONSTRAINT_PRIMARYKEY) => Self::taken(),
            Some(SQLITE_CONSTRAINT_FOREIGNKEY) => Self::in_use(),
            _ => Self::database(error),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

/// Refuses the request as invalid unless `holds`.
pub(crate) fn ensure(holds: bool, detail: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(detail)) }
}
