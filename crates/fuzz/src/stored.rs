//! Bytes that programs write. Checksums are added here, so that the fuzzer gets past them.

use std::fs;

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, DataFolder, Encryption, StateFlags};
use oxisol_context::Context;
use oxisol_formats::{SavedPlan, state_file};
use oxisol_model::State;
use oxisol_syntax::Diagnostics;
use oxisol_value::{Value, json, msgpack};

/// The input is a type in JSON, a line break, and a value.
pub(crate) fn msgpack(input: &[u8]) -> Option<()> {
    let (ty, bytes) = input.split_at(input.iter().position(|byte| *byte == b'\n')?);
    let ty = json::decode_type(ty).ok()?;
    let copy = |value: &Value| msgpack::decode(&msgpack::encode(value, &ty).unwrap(), &ty).unwrap();
    // As in go-cty, a whole float past 64 bits is written as its shortest decimal, which is a little off.
    let value = copy(&msgpack::decode(&bytes[1..], &ty).ok()?);
    assert_eq!(copy(&value), value);
    Some(())
}

pub(crate) fn state(input: &[u8]) -> Option<()> {
    state_file::decode(&input.to_vec().into(), "input").ok().map(|state| check_storable(&state))
}

/// A state that was read can be written, and then reads as the same.
fn check_storable(state: &State) {
    let written = state_file::encode(state).unwrap();
    let read = state_file::decode(&written.clone().into(), "output").unwrap();
    assert_eq!(str::from_utf8(&state_file::encode(&read).unwrap()), str::from_utf8(&written));
}

/// The input is a plan without its checksum.
pub(crate) fn plan(input: &[u8]) -> Option<()> {
    let bytes = [input, &crc32fast::hash(input).to_le_bytes()].concat();
    let written = SavedPlan::decode(&bytes.into(), "input").ok()??.encode().unwrap();
    SavedPlan::decode(&written.into(), "output").unwrap().unwrap();
    Some(())
}

/// The input is a header and a line for each frame. Its last line is added as it is, like the end of a torn write.
pub(crate) fn journal(input: &[u8]) -> Option<()> {
    let mut lines = input.split_inclusive(|byte| *byte == b'\n');
    let mut journal = lines.next()?.to_vec();
    for line in lines {
        if line.ends_with(b"\n") {
            journal.extend((line.len() as u64).to_le_bytes());
            journal.extend(crc32fast::hash(line).to_le_bytes());
        }
        journal.extend(line);
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".state.1.journal"), journal).unwrap();
    let flags = StateFlags { state: Some(folder.path().join("state")), ..StateFlags::default() };
    let backend = Backend::local(flags, &DataFolder::of(&Context::new(folder.path())), &Encryption::default());
    let state = backend.open(DEFAULT_WORKSPACE, None).unwrap().read(&mut Diagnostics::new()).ok()?;
    check_storable(&state);
    if state.is_empty() { None } else { Some(()) }
}
