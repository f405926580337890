//! The saved plan of a remote run, in Terraform's format. It only names the run, whose plan stays on the server.

use oxisol_context::UserPath;
use oxisol_tfe::Run;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::files::{self, Durability, failure};

const FORMAT: u64 = 1;
/// An ordinary saved plan may be huge, and is not read just to find that it is no pointer.
const LARGEST: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub struct RunPointer {
    pub hostname: String,
    remote_plan_format: u64,
    pub run_id: String,
}

impl RunPointer {
    pub fn to(run: &Run) -> Self {
        Self { hostname: run.host_name().into(), remote_plan_format: FORMAT, run_id: run.id().into() }
    }

    /// `None` for any other file.
    pub fn read(path: &UserPath) -> Option<Self> {
        let file = path.metadata().ok()?;
        if !file.is_file() || file.len() > LARGEST {
            return None;
        }
        let pointer: Self = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        if pointer.remote_plan_format == FORMAT { Some(pointer) } else { None }
    }

    pub fn save(&self, path: &UserPath) -> Result<()> {
        let text = serde_json::to_vec(self).expect("a pointer is only text and a number");
        files::replace(path, &text, Durability::Cached).map_err(failure("Failed to write plan file", path))
    }
}
