//! The schemas that `terraform providers schema -json` printed.

use oxisol_render::json::read::Catalog;
use serde_json::Value as Json;

pub(crate) fn document() -> Json {
    serde_json::from_str(include_str!("recorded/schemas.json")).unwrap()
}

pub(crate) fn recorded() -> Catalog {
    Catalog::new(&document())
}
