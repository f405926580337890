//! Runs the workspace server's jobs: each plan or apply as a child process, in a sandbox.

pub mod protocol;
