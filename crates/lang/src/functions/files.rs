//! Functions on paths and files. Relative paths start at the context's folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;

use itertools::Itertools;
use md5::Md5;
use oxisol_context::Context;
use oxisol_value::{Type, Value};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::encodings::{to_base64, to_json};
use super::error::{FunctionError, MOST_BYTES, Result, check_bytes};
use super::function::{BOOL, Call, Declared, Function, STRING, StaticType, string};
use super::glob;

/// Hashing streams a file, so this only has to stop a device that never ends.
const MOST_HASHED_BYTES: u64 = 64 << 30;

static SET_OF_STRINGS: StaticType = StaticType::new(|| Type::set(Type::String));
static PATH: &[Declared] = &[string("path")];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("abspath", "A path made absolute.", PATH, &STRING, abspath),
    Function::new("basename", "The last part of a path.", PATH, &STRING, |call| {
        let fallback = if call.text(0).is_empty() { "." } else { "/" };
        Ok(call.text(0).rsplit('/').find(|part| !part.is_empty()).unwrap_or(fallback).into())
    }),
    Function::new("dirname", "A path without its last part.", PATH, &STRING, |call| {
        Ok(clean(call.text(0).trim_end_matches(|character| character != '/')).into())
    }),
    Function::new("file", "The text of a file.", PATH, &STRING, |call| {
        held(call, read_text(call.context, call.text(0))?.into())
    }),
    Function::new("filebase64", "The bytes of a file, in Base64.", PATH, &STRING, |call| {
        held(call, to_base64(&read(call.context, call.text(0))?)?)
    }),
    Function::new("filebase64sha256", "The SHA-256 of a file, in Base64.", PATH, &STRING, base64_hash::<Sha256>),
    Function::new("filebase64sha512", "The SHA-512 of a file, in Base64.", PATH, &STRING, base64_hash::<Sha512>),
    Function::new("fileexists", "Whether there is a file at a path.", PATH, &BOOL, fileexists),
    Function::new("filemd5", "The MD5 of a file, in hexadecimal.", PATH, &STRING, hex_hash::<Md5>),
    Function::new(
        "fileset",
        "The files in a folder whose paths match a pattern.",
        &[string("path"), string("pattern")],
        &SET_OF_STRINGS,
        fileset,
    ),
    Function::new("filesha1", "The SHA-1 of a file, in hexadecimal.", PATH, &STRING, hex_hash::<Sha1>),
    Function::new("filesha256", "The SHA-256 of a file, in hexadecimal.", PATH, &STRING, hex_hash::<Sha256>),
    Function::new("filesha512", "The SHA-512 of a file, in hexadecimal.", PATH, &STRING, hex_hash::<Sha512>),
    Function::new("pathexpand", "A path with the home folder for its leading ~.", PATH, &STRING, |call| {
        Ok(expand_home(call.context, call.text(0))?.into())
    }),
];

/// The shortest path that means the same, going by its text alone.
fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else if root.is_empty() {
            // Only a relative path can lead above where it starts.
            parts.push(part);
        }
    }
    if root.is_empty() && parts.is_empty() { ".".to_owned() } else { format!("{root}{}", parts.join("/")) }
}

fn abspath(call: &Call) -> Result {
    let path = call.text(0);
    if path.starts_with('/') {
        return Ok(clean(path).into());
    }
    Ok(clean(&format!("{}/{path}", working_folder(call.context))).into())
}

/// The context's folder as Terraform names it: by `PWD`, symbolic links included, if that leads to the same place, and
/// otherwise by its real path.
pub fn working_folder(context: &Context) -> String {
    let real = fs::canonicalize(context.folder()).unwrap_or_else(|_| context.folder().to_owned());
    if let Some(named) = context.variable("PWD")
        && named.starts_with('/')
        && fs::canonicalize(named).is_ok_and(|found| found == real)
    {
        return named.to_owned();
    }
    real.to_string_lossy().into_owned()
}

fn expand_home(context: &Context, path: &str) -> Result<String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err(FunctionError::at(0, "only your own home folder can be expanded, as ~ or ~/"));
    }
    let home = context.home().ok_or_else(|| FunctionError::new("there is no home folder; set HOME"))?;
    Ok(clean(&format!("{}/{rest}", home.to_string_lossy())))
}

/// The path to give the operating system.
fn resolve(context: &Context, path: &str) -> Result<PathBuf> {
    Ok(context.resolve(clean(&expand_home(context, path)?)))
}

fn path_error(path: &str, problem: &str) -> FunctionError {
    FunctionError::at(0, format!("the path {problem}")).or_revealing(format!("{path:?} {problem}"))
}

fn unreadable(path: &str, error: &io::Error) -> FunctionError {
    match error.kind() {
        ErrorKind::NotFound => path_error(
            path,
            "does not exist; paths start at the working folder, so a module's own files need \"${path.module}/\" \
             first, and a file that a resource writes needs a data source",
        ),
        _ => path_error(path, &format!("cannot be read: {}", error.kind())),
    }
}

/// Copies the file into `sink`, stopping one byte past `limit`, and tells how many bytes that was.
fn copy(context: &Context, path: &str, sink: &mut impl Write, limit: u64) -> Result<u64> {
    let copied = File::open(resolve(context, path)?).and_then(|file| io::copy(&mut file.take(limit + 1), sink));
    copied.map_err(|error| unreadable(path, &error))
}

fn read(context: &Context, path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    copy(context, path, &mut bytes, MOST_BYTES as u64)?;
    check_bytes(bytes.len()).map(|()| bytes)
}

pub(super) fn read_text(context: &Context, path: &str) -> Result<String> {
    String::from_utf8(read(context, path)?).map_err(|error| match error.as_bytes() {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            path_error(path, "holds UTF-16; save it as UTF-8, or use textdecodebase64(filebase64(path), \"UTF-16\")")
        }
        _ => path_error(path, "does not hold UTF-8 text; filebase64() and filesha256() take any bytes"),
    })
}

fn hash<Hash: Digest + Write>(call: &Call) -> Result<Vec<u8>> {
    let mut hash = Hash::new();
    if copy(call.context, call.text(0), &mut hash, MOST_HASHED_BYTES)? > MOST_HASHED_BYTES {
        return Err(FunctionError::past_limit("the file is larger than the limit of 64 GiB"));
    }
    Ok(hash.finalize().to_vec())
}

fn hex_hash<Hash: Digest + Write>(call: &Call) -> Result {
    held(call, hex::encode(hash::<Hash>(call)?).into())
}

fn base64_hash<Hash: Digest + Write>(call: &Call) -> Result {
    held(call, to_base64(&hash::<Hash>(call)?)?)
}

/// The result, unless the same call gave another one earlier in the plan or its apply.
fn held(call: &Call, result: Value) -> Result {
    let described;
    let bytes = match result.as_str() {
        Some(text) => text.as_bytes(),
        None => {
            described = to_json(0, &result)?;
            described.as_bytes()
        }
    };
    call.environment.hold_to_first_result(call.name, call.iter().filter_map(Value::as_str), bytes)?;
    Ok(result)
}

fn fileexists(call: &Call) -> Result {
    let path = call.text(0);
    match fs::metadata(resolve(call.context, path)?) {
        Ok(found) if found.is_file() => held(call, true.into()),
        Ok(found) if found.is_dir() => Err(path_error(path, "is a folder, not a file")),
        Ok(_) => Err(path_error(path, "is a device, pipe or socket, not a file")),
        Err(error) if error.kind() == ErrorKind::NotFound => held(call, false.into()),
        Err(error) => Err(unreadable(path, &error)),
    }
}

/// The path from `base` to `target`, which are both clean and both absolute or relative.
fn relative(base: &str, target: &str) -> String {
    let parts = |path| str::split(path, '/').filter(|part| !matches!(*part, "" | "."));
    let shared = parts(base).zip(parts(target)).take_while(|(left, right)| left == right).count();
    clean(&parts(base).skip(shared).map(|_| "..").chain(parts(target).skip(shared)).join("/"))
}

fn fileset(call: &Call) -> Result {
    let base = clean(call.text(0));
    let mut files = Vec::new();
    for path in glob::find(call.context, &clean(&format!("{base}/{}", call.text(1))))? {
        if fs::metadata(call.context.resolve(&path)).map_err(|error| unreadable(&path, &error))?.is_file() {
            files.push(relative(&base, &path).into());
        }
    }
    held(call, Value::set(Type::String, files))
}
