//! The processes below this one, as `/proc` shows them. Other systems have only the process group.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use nix::unistd::{Pid, getpid};

/// Makes this process the parent of any descendant that loses its own, so that a daemon stays in the tree.
pub(super) fn adopt_orphans() -> io::Result<()> {
    // Where the machine's memory runs out first, the kernel is to take a run, and not the server.
    let _ = fs::write("/proc/self/oom_score_adj", "500");
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(())
}

pub(super) fn descendants() -> Vec<Pid> {
    // Not every kernel lists a thread's children.
    let mut by_parent = if Path::new("/proc/thread-self/children").exists() { None } else { Some(all_by_parent()) };
    let mut found = Vec::new();
    let mut pending = vec![getpid()];
    while let Some(process) = pending.pop() {
        let children = match &mut by_parent {
            Some(all) => all.remove(&process).unwrap_or_default(),
            None => children(process),
        };
        found.extend(&children);
        pending.extend(children);
    }
    found
}

/// Also takes the id of a thread.
#[cfg(target_os = "linux")]
pub(super) fn is_descendant(mut process: Pid) -> bool {
    while let Some(parent) = fs::read(format!("/proc/{process}/stat")).ok().and_then(|stat| parent(&stat)) {
        if parent == getpid() {
            return true;
        }
        process = parent;
    }
    false
}

fn children(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).map(Pid::from_raw).collect()
}

fn all_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(process) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if let Some(parent) = fs::read(entry.path().join("stat")).ok().and_then(|stat| parent(&stat)) {
            children.entry(parent).or_default().push(Pid::from_raw(process));
        }
    }
    children
}

/// The program's name comes before it in brackets, and may hold anything.
fn parent(stat: &[u8]) -> Option<Pid> {
    let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    fields.split_whitespace().nth(1)?.parse().ok().map(Pid::from_raw)
}

/// The bytes in use that no file backs. Address space does not count: Go reserves far more than it touches.
pub(super) fn memory(process: Pid) -> u64 {
    let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    let mut kibibytes = 0;
    for line in String::from_utf8_lossy(&status).lines() {
        if let Some(("RssAnon" | "RssShmem" | "VmSwap", size)) = line.split_once(':') {
            kibibytes += size.trim_end_matches("kB").trim().parse::<u64>().unwrap_or(0);
        }
    }
    kibibytes << 10
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_another_parent() {
        assert_eq!(parent(b"7 (a) S 1 \xff) S 42 7 7"), Some(Pid::from_raw(42)));
        assert!(all_by_parent()[&nix::unistd::getppid()].contains(&getpid()));
    }
}
