use std::fs;
use std::sync::Arc;

use oxisol_context::Context;
use tempfile::TempDir;

use super::super::Environment;
use super::{PLANNED_AT, answer, applying, check, runtime};
use crate::Runtime;

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

/// Puts the folder's path in place of each `@`.
fn within(folder: &TempDir, text: &str) -> String {
    text.replace('@', folder.path().to_str().unwrap())
}

#[test]
fn reading() {
    let folder = folder(&[("text", b"a\r\nb"), ("binary", b"\xff\x00"), ("wide", b"\xff\xfea\x00")]);
    let table = r#"
        jsonencode(file("@/absent/../text")) => "\"a\\r\\nb\""
        file(sensitive("@/text")) => (sensitive value)
        file("@/binary") => error
        file("@") => error
        filebase64("@/binary") => "/wA="
        [fileexists("@/text"), fileexists("@/absent")] => [ true, false, ]
        fileexists("@") => error
        fileexists("@/text/below") => error
        filemd5("@/text") == md5("a\r\nb") => true
        filesha1("@/text") == sha1("a\r\nb") => true
        filesha256("@/text") == sha256("a\r\nb") => true
        filesha512("@/text") == sha512("a\r\nb") => true
        filebase64sha256("@/text") == base64sha256("a\r\nb") => true
        filebase64sha512("@/text") == base64sha512("a\r\nb") => true"#;
    check(&applying(), &within(&folder, table));
    assert!(answer(&applying(), &within(&folder, r#"file("@/wide")"#)).unwrap_err().contains("UTF-16"));
}

#[cfg(unix)]
#[test]
fn fileset() {
    let folder = folder(&["x.txt", ".y.txt", "a/1.txt", "a/b/2.md", "c/[z]"].map(|name| (name, &b""[..])));
    std::os::unix::fs::symlink("a/b", folder.path().join("link")).unwrap();
    let table = r#"
        fileset("@", "*") => toset([ ".y.txt", "x.txt", ])
        fileset("@", "**/*.md") => toset([ "a/b/2.md", "link/2.md", ])
        fileset("@", "a/**") => toset([ "a/1.txt", "a/b/2.md", ])
        fileset("@/a/", "**/?.{txt,md}") => toset([ "1.txt", "b/2.md", ])
        fileset("@", "[^b-z]/*") => toset([ "a/1.txt", ])
        fileset("@", "c/\\[z\\]") => toset([ "c/[z]", ])
        fileset("@/a", "../x.*") => toset([ "../x.txt", ])
        fileset("@/absent", "*") => toset([])
        fileset("@", "{a") => error"#;
    check(&applying(), &within(&folder, table));
}

#[test]
fn apply_refuses_a_result_that_changed_since_the_plan() {
    for call in [
        r#"file("@/a")"#,
        r#"filebase64("@/a")"#,
        r#"filemd5("@/a")"#,
        r#"filebase64sha256("@/a")"#,
        r#"fileexists("@/b")"#,
        r#"fileset("@", "*")"#,
        r#"templatefile("@/a", {})"#,
    ] {
        let folder = folder(&[("a", b"before")]);
        let call = within(&folder, call);
        let planning = runtime(Environment::for_plan(PLANNED_AT));
        let planned = answer(&planning, &call).unwrap();
        let apply = || answer(&runtime(Environment::for_apply(PLANNED_AT, planning.environment.file_results())), &call);
        assert_eq!(apply(), Ok(planned));
        for name in ["a", "b"] {
            fs::write(folder.path().join(name), "after").unwrap();
        }
        assert!(apply().unwrap_err().contains("has changed"), "{call}");
    }
}

#[test]
fn paths_start_at_the_folder_and_the_home_of_the_context() {
    let folder = folder(&[("root/a", b"here"), ("root/deep/b", b"${1 + 1}"), ("home/c", b"at home")]);
    std::os::unix::fs::symlink("root", folder.path().join("link")).unwrap();
    let context = Context::new(folder.path().join("root"))
        .with_variable("HOME", folder.path().join("home"))
        .with_variable("PWD", folder.path().join("link"));
    let table = r#"
        file("a") => "here"
        file("~/c") => "at home"
        filemd5("../home/c") == md5("at home") => true
        fileexists("deep/b") => true
        fileset(".", "**") => toset([ "a", "deep/b", ])
        templatefile("deep/b", {}) => 2
        abspath("a") => "@/link/a"
        pathexpand("~/c") => "@/home/c""#;
    check(&Runtime::new(&context, Environment::default(), Arc::default()), &within(&folder, table));
}
