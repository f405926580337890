use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use oxisol_model::State;
use oxisol_syntax::Diagnostics;

use super::*;
use crate::testing::*;
use crate::{Locking, Migration};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o777
}

#[test]
fn a_plan_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = open(&local(folder.path()));
    assert!(session.read(&mut Diagnostics::new()).unwrap().is_empty() && !session.has_state());
    session.close().unwrap();
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn the_serial_rises_only_with_the_content() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    let path = folder.path().join("state");
    let write = |id| {
        open(&backend).write(&state_of(&[("t.a", id)])).unwrap();
        let (state, _) = peek(&backend);
        (state.serial, state.lineage, path.metadata().unwrap().ino())
    };
    let first = write("1");
    let again = write("1");
    let changed = write("2");
    assert_eq!(first, again);
    assert_eq!((first.0, changed.0, first.1), (1, 2, changed.1));
    assert!(fs::read_to_string(folder.path().join("state.backup")).unwrap().contains("\"id\": \"1\""));
}

#[test]
fn a_large_state_is_read_and_backed_up_whole() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    let large = state_of(&[("t.a", &"x".repeat(3 << 20))]);
    open(&backend).write(&large).unwrap();
    assert!(oxisol_formats::state_file::same_content(&peek(&backend).0, &large));
    let before = fs::read(folder.path().join("state")).unwrap();
    open(&backend).write(&State::default()).unwrap();
    assert!(fs::read(folder.path().join("state.backup")).unwrap() == before);
}

#[test]
fn a_new_file_is_private_and_an_old_one_keeps_its_mode_and_its_link() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("state");
    let target = folder.path().join("real");
    symlink("real", &link).unwrap();
    open(&local(folder.path())).write(&State::default()).unwrap();
    assert_eq!(mode(&target), 0o600);
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    open(&local(folder.path())).write(&state_of(&[("t.a", "1")])).unwrap();
    assert!(link.is_symlink());
    assert_eq!(mode(&target), 0o640);
}

#[test]
fn the_lock_outlasts_writes_and_names_its_holder() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    let mut holder = open(&backend);
    holder.write(&state_of(&[("t.a", "1")])).unwrap();
    fs::read(folder.path().join("state")).unwrap();
    let error = backend.open("default", locking()).err().unwrap();
    assert!(error.detail.contains("Operation: test"), "{error}");

    let holder = std::cell::Cell::new(Some(holder));
    let release = || holder.take().is_none_or(|holder| holder.close().is_ok());
    let patient = Locking { keep_waiting: &release, ..Locking::new("test", Duration::from_secs(600)) };
    assert!(backend.open("default", Some(patient)).is_ok());
}

#[test]
fn a_waiter_that_opened_the_old_file_cannot_take_it_for_the_state() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    open(&backend).write(&state_of(&[("t.a", "1")])).unwrap();
    let waiter = fs::File::open(folder.path().join("state")).unwrap();
    open(&backend).write(&state_of(&[("t.a", "2")])).unwrap();
    assert_eq!(std::io::read_to_string(waiter).unwrap().as_bytes(), file_lock::REPLACED);
}

#[test]
fn state_out_is_written_even_when_nothing_changed() {
    let folder = tempfile::tempdir().unwrap();
    let state = state_of(&[("t.a", "1")]);
    open(&local(folder.path())).write(&state).unwrap();
    let flags = StateFlags { state_out: Some(folder.path().join("out")), ..StateFlags::default() };
    open(&local(folder.path()).with_state_flags(flags)).write(&state).unwrap();
    assert_eq!(fs::read(folder.path().join("out")).unwrap(), fs::read(folder.path().join("state")).unwrap());
}

#[test]
fn a_push_must_follow_from_the_stored_state() {
    let folder = tempfile::tempdir().unwrap();
    let backend = local(folder.path());
    let push = |lineage: &str, serial, id, force| {
        open(&backend).push(State { lineage: lineage.into(), serial, ..state_of(&[("t.a", id)]) }, force).is_ok()
    };
    assert!(push("ours", 5, "1", false) && push("ours", 5, "1", false));
    assert!(!push("ours", 4, "2", false) && !push("ours", 5, "2", false) && !push("theirs", 9, "2", false));
    assert!(push("ours", 5, "2", true));
    assert_eq!(peek(&backend).0.serial, 6);
    fs::write(folder.path().join("state"), "{").unwrap();
    assert!(!push("ours", 7, "3", false) && push("ours", 7, "3", true));
}

#[test]
fn workspaces_are_migrated_with_consent() {
    let old = tempfile::tempdir().unwrap();
    let new = tempfile::tempdir().unwrap();
    let from = local(old.path());
    let to = local(new.path());
    open(&from).write(&state_of(&[("t.a", "1")])).unwrap();
    open(&to).write(&state_of(&[("t.precious", "2")])).unwrap();
    from.open("blue", locking()).unwrap().write(&state_of(&[("t.b", "3")])).unwrap();
    from.create_workspace("empty", locking()).unwrap();
    let migration = Migration::new(&from, &to, "default", || unreachable!(), &mut Diagnostics::new()).unwrap();
    let copied = migration.copy(locking(), &mut |it| Ok(!it.overwrites), &mut Diagnostics::new());
    assert_eq!(copied.unwrap(), 1);
    assert_eq!(to.workspaces().unwrap(), ["default", "blue", "empty"]);
    assert_eq!(listing(&peek(&to).0), ["t.precious=2"]);
    to.delete_workspace("blue").unwrap();
    assert!(to.delete_workspace("..").is_err() && to.delete_workspace("default").is_err());
    assert_eq!(to.workspaces().unwrap(), ["default", "empty"]);
}
