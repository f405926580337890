//! A temporary project, in which `oxisol` runs with a cleared environment.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use oxisol_test_provider::{Folder, Protocol};
use serde_json::Value;
use tempfile::TempDir;

/// Lies in a folder of its own, beside its home folder and its provider mirror.
pub(crate) struct Project {
    root: TempDir,
    environment: Vec<(String, String)>,
}

/// A finished command. Each check shows the whole output when it fails.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    /// With this `main.tf`, and not initialised.
    pub(crate) fn new(configuration: &str) -> Self {
        let project = Self::empty();
        project.write("main.tf", configuration);
        project
    }

    pub(crate) fn empty() -> Self {
        let project = Self { root: TempDir::new().unwrap(), environment: Vec::new() };
        let mirror = project.root.path().join("mirror");
        let settings = format!("provider_installation {{\n  filesystem_mirror {{\n    path = {mirror:?}\n  }}\n}}\n");
        for folder in [&mirror, &project.path("")] {
            fs::create_dir(folder).unwrap();
        }
        project.write("../home/.terraformrc", &settings);
        project
    }

    /// Initialised, with `hashicorp/test` from the crate `oxisol-test-provider`.
    pub(crate) fn with_provider(configuration: &str) -> Self {
        Self::with_protocol(configuration, Protocol::V6)
    }

    pub(crate) fn with_protocol(configuration: &str, protocol: Protocol) -> Self {
        let project = Self::new(configuration);
        let executable = oxisol_test_provider::executable("cli-test-provider");
        oxisol_test_provider::install(&executable, &project.path("../mirror"), protocol);
        project.succeed("init");
        project
    }

    /// What the test provider holds, and has done.
    pub(crate) fn provider(&self) -> Folder {
        Folder(self.path(Folder::DEFAULT))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Sets a variable for later commands.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.environment.push((name.into(), value.into()));
    }

    /// `line` is split into words as a shell would.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_oxisol"));
        command.args(shlex::split(line).unwrap()).current_dir(self.path("")).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", self.root.path().join("home"));
        command.env("CHECKPOINT_DISABLE", "1").env("AWS_EC2_METADATA_DISABLED", "true").envs(self.environment.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Its input stays open until [`Run::of`].
    pub(crate) fn start(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    pub(crate) fn run(&self, line: &str) -> Run {
        Run::of(self.start(line))
    }

    pub(crate) fn run_with_input(&self, line: &str, input: &str) -> Run {
        let mut child = self.start(line);
        // A command may end without reading.
        let _ = child.stdin.as_mut().unwrap().write_all(input.as_bytes());
        Run::of(child)
    }

    #[track_caller]
    pub(crate) fn succeed(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    /// The command must exit with 1, and with `error` in its errors.
    #[track_caller]
    pub(crate) fn fail(&self, line: &str, error: &str) -> Run {
        self.run(line).exits(1).complains(error)
    }

    #[track_caller]
    pub(crate) fn apply(&self) -> Run {
        self.succeed("apply -auto-approve")
    }

    #[track_caller]
    pub(crate) fn state(&self) -> Value {
        self.succeed("state pull").json()
    }

    /// The addresses in the state, with spaces between them.
    #[track_caller]
    pub(crate) fn addresses(&self) -> String {
        self.succeed("state list").stdout.lines().collect::<Vec<_>>().join(" ")
    }
}

impl Run {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    fn check(self, holds: bool, expected: std::fmt::Arguments<'_>) -> Self {
        let Self { status, stdout, stderr } = &self;
        assert!(holds, "expected {expected}\n-- status: {status:?}\n-- stdout:\n{stdout}\n-- stderr:\n{stderr}");
        self
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        let holds = self.status == Some(status);
        self.check(holds, format_args!("status {status}"))
    }

    /// The output is exactly `text`.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        let holds = self.stdout == text;
        self.check(holds, format_args!("exactly {text:?}"))
    }

    #[track_caller]
    pub(crate) fn says(self, part: &str) -> Self {
        let holds = self.stdout.contains(part);
        self.check(holds, format_args!("{part:?} in stdout"))
    }

    #[track_caller]
    pub(crate) fn complains(self, part: &str) -> Self {
        let holds = self.stderr.contains(part);
        self.check(holds, format_args!("{part:?} in stderr"))
    }

    /// In neither stream.
    #[track_caller]
    pub(crate) fn omits(self, part: &str) -> Self {
        let holds = !self.stdout.contains(part) && !self.stderr.contains(part);
        self.check(holds, format_args!("no {part:?}"))
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The messages of a `-json` stream.
    #[track_caller]
    pub(crate) fn messages(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Waits for another process. The limit only keeps a broken test from hanging.
#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
