//! Finding and installing the provider from a test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Protocol;

/// The executable of the calling package's example of this name.
pub fn executable(example: &str) -> PathBuf {
    let test = std::env::current_exe().expect("the test has a path");
    let path = test.ancestors().nth(2).expect("tests are in PROFILE/deps").join("examples").join(example);
    assert!(path.exists(), "{} is not built: run `cargo test` without `--test`", path.display());
    path
}

/// Adds the provider to a filesystem mirror as `hashicorp/test` 1.0.0, and gives the path of the package's one file.
///
/// That file is a script, which is quick to copy and to hash, and whose hash tells the protocols apart.
pub fn install(executable: &Path, mirror: &Path, protocol: Protocol) -> PathBuf {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let package = mirror.join(format!("registry.terraform.io/hashicorp/test/1.0.0/{system}_{processor}"));
    let path = package.join("terraform-provider-test_v1.0.0");
    let quoted = executable.display().to_string().replace('\'', r"'\''");
    fs::create_dir_all(&package).expect("the mirror is writable");
    fs::write(&path, format!("#!/bin/sh\nexport OXISOL_TEST_PROTOCOL={}\nexec '{quoted}'\n", protocol as u8))
        .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o755)))
        .expect("the mirror is writable");
    path
}
