//! What the user and the machine are called.

use nix::unistd::{User, gethostname, getuid};

pub fn user_name() -> Option<String> {
    User::from_uid(getuid()).ok().flatten().map(|user| user.name)
}

pub fn host_name() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
