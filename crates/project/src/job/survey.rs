//! What the steps that look at a whole repository have in common. `roots` has their logic.

use oxisol_worker::protocol::RunPhase;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{bundle, failure, job_folder, read_json, write_json};
use crate::{ProjectContext, Result};

/// Unpacks the repository, and has `answer` look at it from its top folder.
pub fn survey<Q: DeserializeOwned, A: Serialize>(
    context: &ProjectContext,
    answer: impl FnOnce(&ProjectContext, Q) -> Result<A>,
) -> Result<()> {
    let folder = job_folder(context);
    bundle::unpack(&folder, RunPhase::Plan)?;
    let top = context.started_in(folder.configuration()).map_err(failure(&folder.configuration()))?;
    let answer = answer(&top, read_json(&folder.task())?)?;
    Ok(write_json(&folder.summary(), &answer)?)
}
