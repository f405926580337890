pub(super) mod list;
pub(super) mod schema;
