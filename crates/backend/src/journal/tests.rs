//! A session that is dropped without a `write` leaves what a killed process leaves.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::executor::block_on;
use oxisol_formats::state_file;
use oxisol_model::{Journal, Operation, State};
use oxisol_syntax::Diagnostics;

use crate::Backend;
use crate::testing::*;

fn finish(journal: &dyn Journal, text: &str, id: Option<&str>) {
    journal.begin(&address(text), Operation::Create).unwrap();
    block_on(journal.record(update(text, id))).unwrap();
}

/// Starts from a stored `t.old` and `t.gone`. The plan moved the one to `t.moved`, and the apply died in `t.slow`.
fn crash(backend: &Backend) {
    let mut session = open(backend);
    session.write(&state_of(&[("t.old", "1"), ("t.gone", "2")])).unwrap();
    let journal = session.journal(&state_of(&[("t.moved", "1"), ("t.gone", "2")])).unwrap();
    finish(&*journal, "t.gone", None);
    finish(&*journal, "t.new[0]", Some("3"));
    journal.begin(&address("t.slow"), Operation::Create).unwrap();
}

fn journal_in(folder: &Path) -> PathBuf {
    crate::files::hidden_siblings(&context(folder).path("state"), super::SUFFIX).unwrap()[0].to_path_buf()
}

#[test]
fn a_reader_sees_what_a_dead_apply_finished_and_a_writer_stores_it() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    crash(&backend);
    let (seen, warnings) = peek(&backend);
    assert_eq!(listing(&seen), ["t.moved=1", "t.new[0]=3"]);
    assert!(warnings[0].detail.ends_with("effect:\n  t.slow (create)"), "{warnings}");

    let stored = open(&backend).read(&mut Diagnostics::new()).unwrap();
    assert_eq!((stored.serial, seen.serial), (2, 2));
    assert_eq!(names_in(folder.path()), ["state", "state.backup"]);
    let (seen, warnings) = peek(&backend);
    assert!(warnings.is_empty() && state_file::same_content(&seen, &stored));
}

#[test]
fn a_journal_cut_anywhere_gives_a_state_that_the_apply_passed_through() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    crash(&backend);
    let path = journal_in(folder.path());
    let whole = fs::read(&path).unwrap();
    let mut seen = Vec::new();
    for length in super::entry::HEADER.len()..=whole.len() {
        fs::write(&path, [&whole[..length], &[0; 16]].concat()).unwrap();
        seen.push(listing(&peek(&backend).0).join(" "));
    }
    seen.dedup();
    assert_eq!(seen, ["t.gone=2 t.old=1", "t.moved=1", "t.moved=1 t.new[0]=3"]);
}

#[test]
fn a_journal_is_not_replayed_over_someone_elses_state_but_can_be_recovered() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    crash(&backend);
    let theirs = State { serial: 2, ..peek(&backend).0 };
    let theirs = State { resources: state_of(&[("t.old", "1"), ("t.theirs", "9")]).resources, ..theirs };
    fs::write(folder.path().join("state"), state_file::encode(&theirs).unwrap()).unwrap();

    let mut session = open(&backend);
    let mut warnings = Diagnostics::new();
    assert_eq!(listing(&session.read(&mut warnings).unwrap()), ["t.old=1", "t.theirs=9"]);
    assert!(warnings[0].detail.contains("t.new[0] (created or changed)"), "{warnings}");
    let merged = fs::read(journal_in(folder.path()).with_extension("merged")).unwrap();
    session.push(session.decode(merged.into(), "merged").unwrap(), false).unwrap();
    assert_eq!(listing(&session.read(&mut warnings).unwrap()), ["t.moved=1", "t.new[0]=3", "t.theirs=9"]);
    drop(session);
    assert_eq!(names_in(folder.path()), ["state", "state.backup"]);
}

#[test]
fn a_live_apply_stores_snapshots_and_recovery_goes_on_from_the_last() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    let mut session = open(&backend);
    let journal = session.journal(&State::default()).unwrap();
    finish(&*journal, "t.a", Some("1"));
    journal.begin(&address("t.b"), Operation::Create).unwrap();
    while peek(&backend).0.is_empty() {
        std::thread::sleep(Duration::from_millis(50));
    }
    assert!(peek(&backend).1.is_empty(), "a live journal was taken for a dead one");
    assert!(backend.open("default", locking()).is_err(), "the snapshot lost the lock");
    block_on(journal.record(update("t.b", Some("2")))).unwrap();
    drop((journal, session));
    assert_eq!(listing(&peek(&backend).0), ["t.a=1", "t.b=2"]);
}

#[test]
fn an_apply_that_ends_leaves_no_journal() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = open(&local(folder.path()));
    let journal = session.journal(&State::default()).unwrap();
    let waiting: Vec<_> = (0..2000).map(|index| journal.record(update(&format!("t.a[{index}]"), Some("1")))).collect();
    block_on(futures::future::try_join_all(waiting)).unwrap();
    session.write(&state_of(&[("t.a", "1")])).unwrap();
    session.close().unwrap();
    assert_eq!(names_in(folder.path()), ["state"]);
    assert!(block_on(journal.record(update("t.late", None))).is_err());
}

#[test]
fn a_journal_of_another_format_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".state.1-1.journal"), "oxisol journal 2\n").unwrap();
    let error = open(&local(folder.path())).read(&mut Diagnostics::new()).unwrap_err();
    assert!(error.detail.contains("another release"), "{error}");
}

#[test]
fn a_session_whose_apply_was_cut_short_reads_its_own_journal() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = open(&local(folder.path()));
    let journal = session.journal(&State::default()).unwrap();
    finish(&*journal, "t.a", Some("1"));
    assert_eq!(listing(&session.read(&mut Diagnostics::new()).unwrap()), ["t.a=1"]);
    session.close().unwrap();
    assert_eq!(names_in(folder.path()), ["state"]);
}
