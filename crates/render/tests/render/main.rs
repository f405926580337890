mod catalog;
mod diagnostics;
mod documents;
mod progress;
mod recordings;
mod secrets;

/// What `write` writes.
fn written<E: std::fmt::Debug>(write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> String {
    let mut out = Vec::new();
    write(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}
