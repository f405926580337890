//! Version control: plans for pull requests, and applies for merges.
//!
//! [`sync`] reads a repository's branches and pull requests, and stores each new head as a *revision*. [`start`] gives
//! a revision its runs. As those go on, [`progress`] posts the errands by which [`reports`] tells the host.
//!
//! Invariants:
//! - Only the host's API is believed. A webhook merely asks for a sync, so it may come twice, late or never.
//! - A repository has one sync at a time, and the commits of a branch get their runs in the order in which they came.
//! - Every step can be repeated after a crash, and starts no run twice.
//! - Nothing of a fork's commit is even downloaded until someone has allowed it.
//! - A transaction that locks both a workspace and a repository takes the workspace first.

mod comment;
pub(crate) mod comparison;
pub(crate) mod connections;
mod hosts;
mod impact;
pub(crate) mod links;
pub(crate) mod polling;
pub(crate) mod progress;
pub(crate) mod reports;
pub(crate) mod repositories;
pub(crate) mod revisions;
pub(crate) mod roots;
pub(crate) mod snapshots;
mod start;
pub(crate) mod summary;
pub(crate) mod sync;
pub(crate) mod tags;
pub(crate) mod webhooks;

pub(crate) use self::hosts::Hosts;

/// As git abbreviates it.
pub(crate) fn short(sha: &str) -> &str {
    sha.get(..7).unwrap_or(sha)
}

/// As in "1 workspace" and "2 workspaces".
fn workspaces(count: usize) -> String {
    format!("{count} workspace{}", if count == 1 { "" } else { "s" })
}
