//! Validates, plans and applies configurations.

mod objects;
