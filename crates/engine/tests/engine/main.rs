//! Runs the engine in this process, on a cloud and a journal that exist only in memory.

mod blueprint;
mod cloud;
mod forest;
mod histories;
mod orders;
mod project;
