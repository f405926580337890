//! What a step may touch. All else is denied.

mod level;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub use self::level::Sandbox;
pub(super) use self::system::confine;

/// `/proc` as a whole would show the command lines of the server and of other runs.
const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    // Often a link out of `/etc`.
    "/etc/resolv.conf",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sbin",
    "/usr",
    "/dev/random",
    "/dev/urandom",
    "/proc/cpuinfo",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys",
    "/proc/version",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm",
];
const DEVICES: &[&str] = &["/dev/full", "/dev/null", "/dev/zero"];
/// Where a service's secrets usually are, and what a worker that runs as root could otherwise read.
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/default",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/letsencrypt",
    "/etc/oxisol",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssl/private",
    "/etc/sysconfig",
    "/etc/systemd",
];

/// The first address that the deny list kept from a step.
pub(super) type Denials = Arc<OnceLock<IpAddr>>;

/// Of the paths that lie above a file, the nearest decides. At the same path, `hidden` does.
#[derive(Serialize, Deserialize)]
pub(crate) struct Access {
    pub(crate) sandbox: Sandbox,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
}

impl Access {
    /// The trees to read, and those to write. Rules can only allow, so a tree with a hidden part becomes its other parts.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    fn trees(&self) -> [Vec<PathBuf>; 2] {
        let existing = |own: &[PathBuf], system: &[&str]| -> Vec<PathBuf> {
            own.iter().map(PathBuf::as_path).chain(system.iter().map(Path::new)).flat_map(fs::canonicalize).collect()
        };
        let hidden = existing(&self.hidden, SYSTEM_SECRETS);
        let readable = without(&hidden, existing(&self.readable, SYSTEM));
        let writable = without(&hidden, existing(&self.writable, DEVICES));
        [readable, writable]
    }
}

/// Trees that cover all of `pending` but what is hidden.
fn without(hidden: &[PathBuf], mut pending: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut trees = Vec::new();
    while let Some(tree) = pending.pop() {
        if !hidden.iter().any(|path| path.starts_with(&tree)) {
            trees.push(tree);
        } else if !hidden.contains(&tree) {
            // A link is judged by where it leads.
            let entries = fs::read_dir(tree).into_iter().flatten().flatten();
            let parts = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
            pending.extend(parts.map(|entry| entry.path()));
        }
    }
    trees
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_path_is_cut_out_of_the_trees_above_it() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for folder in ["open", "service/data/cache", "service/docs"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(root.join("service/key"), "").unwrap();
        std::os::unix::fs::symlink("service/key", root.join("link")).unwrap();
        let paths = |names: &[&str]| names.iter().map(|name| root.join(name)).collect::<Vec<_>>();
        let access = Access {
            sandbox: Sandbox { abi: 1, deny_list: Default::default() },
            readable: paths(&["", "link", "service/data", "service/data/cache"]),
            writable: Vec::new(),
            hidden: paths(&["service/data", "service/key"]),
        };
        let [mut readable, _] = access.trees();
        readable.retain(|tree| tree.starts_with(&root));
        readable.sort();
        assert_eq!(readable, paths(&["open", "service/data/cache", "service/docs"]));
    }
}
