//! Refreshes objects through an `Api` in simulated time.

mod cloud;
mod limits;
mod speed;
mod time;
