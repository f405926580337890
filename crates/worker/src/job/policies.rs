//! Evaluates a plan's policies, in a process of their own. Nothing of the plan's is left running by then.

use oxisol_policy::{Check, Outcome, TIME_LIMIT};

use super::files;
use super::steps::Steps;
use crate::Result;
use crate::finder::SecretFinder;

/// Far more than the outcomes take, since each is cut short.
const MOST_OUTPUT: usize = 64 << 20;

/// In the order of the policies. If the process ends early, the policy that it was at has the reason, and is the last.
pub(super) async fn evaluate(steps: &Steps<'_>, check: &Check, finder: &SecretFinder) -> Result<Vec<Outcome>> {
    let text = serde_json::to_vec(check).map_err(|error| error.to_string())?;
    files::write_all(vec![(steps.record.folder.policies(), text.into())]).await?;

    let mut printed = Vec::new();
    let keep = |chunk: &[u8]| {
        if printed.len() < MOST_OUTPUT {
            printed.extend_from_slice(chunk);
        }
    };
    // The process keeps to each policy's limit by itself, unless one call of a function takes that long.
    let count: usize = check.sets.iter().map(|set| set.policies.len()).sum();
    let ended = tokio::time::timeout(TIME_LIMIT * (count as u32 + 1), steps.policies(keep)).await;
    let mut why = String::from(if ended.is_ok() { "Its process ended." } else { "It took too long." });
    if let Ok(Err(failure)) = ended {
        return Err(failure);
    }

    let mut outcomes = Vec::new();
    for line in String::from_utf8_lossy(&printed).lines() {
        match serde_json::from_str::<Outcome>(line) {
            Ok(outcome) => outcomes.push(outcome),
            Err(_) => why += &format!(" {}", anstream::adapter::strip_str(line)),
        }
    }
    if outcomes.len() < count {
        outcomes.push(Outcome::errored(why.trim()));
    }
    for message in outcomes.iter_mut().flat_map(|outcome| &mut outcome.messages) {
        *message = finder.hide(message);
    }
    Ok(outcomes)
}
