//! Tags as people type them: `name` or `name=value`, one on each line.

use super::prelude::*;
use crate::access::Call;
use crate::service::tags::{self, Tagged, Tags};
use crate::store::Tag;

pub(super) fn label(Tag { name, value, .. }: &Tag) -> String {
    if value.is_empty() { name.clone() } else { format!("{name}={value}") }
}

pub(super) async fn to_lines(call: &Call, tagged: Tagged<'_>) -> Result<String> {
    Ok(tags::own(call.db(), tagged).await?.iter().map(label).collect::<Vec<_>>().join("\n"))
}

pub(super) fn from_lines(text: &str) -> Tags {
    let pairs = text.lines().filter(|line| !line.trim().is_empty()).map(|it| it.split_once('=').unwrap_or((it, "")));
    pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect()
}
