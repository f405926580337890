pub(super) mod list;
pub(super) mod lock;
pub(super) mod mirror;
pub(super) mod schema;
