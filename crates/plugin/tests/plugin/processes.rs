use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::*;

fn process_id(catalog: &Catalog, provider: &dyn Provider) -> String {
    let provider_type = ProviderType::new(catalog, Mode::Data, "test_lookup");
    let found = succeeded(block_on(provider.read_data(provider_type.ty(), &provider_type.value(r#"{"name":"a"}"#))));
    found.get("process_id").unwrap().as_number().unwrap().to_string()
}

fn signal(name: &str, process: &str) -> bool {
    let mut command = Command::new("sh");
    command.args(["-c", r#"kill -s "$0" "$1""#, name, process]).stderr(Stdio::null()).status().unwrap().success()
}

#[test]
fn a_crash_is_reported_once_with_its_output() {
    for protocol in PROTOCOLS {
        let site = Site::new(protocol);
        let catalog = site.catalog();
        let provider = site.configure(&catalog);
        let provider_type = ProviderType::object(&catalog);
        let config = provider_type.value(r#"{"name":"a","faults":["validate crash"]}"#);
        let [first, second] = [(); 2].map(|()| block_on(provider.validate(provider_type.ty(), &config)).remove(0));
        assert_eq!([&first.summary, &second.summary], ["Provider crashed"; 2]);
        assert!(first.detail.contains("exit status: 2"), "{first:?}");
        assert!(first.detail.contains("panic: injected crash in validate a"), "{first:?}");
        assert!(!second.detail.contains("panic"), "{second:?}");
    }
}

#[test]
fn a_failed_start_says_why() {
    let real = provider_executable().display().to_string();
    for (script, expected) in [
        ("echo 'missing library' >&2; exit 3", "(exit status: 3). The end of its output:\n\nmissing library"),
        ("echo 'usage: tool'; exec sleep 600", "printed \"usage: tool\""),
        ("echo '1|4|unix|none|grpc|'", "protocol 4"),
        (&format!("unset PLUGIN_CLIENT_CERT; exec '{real}'"), "offers no certificate"),
        (
            &format!(r#"rm "$0"; mkfifo "$0"; (read line <"$0"; echo "${{line%|*}}|AQID") & exec '{real}' >"$0""#),
            "invalid peer certificate",
        ),
    ] {
        let mut site = Site::new(Protocol::V6);
        site.executable = site.root.path().join("script");
        // Another process writes it: a file that this one has open while a test forks cannot be run.
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$0" >"$1""#, script]).arg(&site.executable).status().unwrap();
        std::fs::set_permissions(&site.executable, std::fs::Permissions::from_mode(0o755)).unwrap();
        let error = site.catalog().schema(&source()).err().unwrap();
        assert!(error.detail.contains(expected), "{script}: {}", error.detail);
    }
    let empty = Catalog::new(&context(), [], None).unwrap();
    assert_eq!(empty.start(&source()).err().unwrap().summary, "Required plugins are not installed");
}

#[test]
fn processes_survive_an_interrupt_or_a_hang_up_and_end_with_their_provider() {
    let site = Site::new(Protocol::V6);
    let catalog = site.catalog();
    let first = site.configure(&catalog);
    let second = site.configure(&catalog);
    let ids = [process_id(&catalog, &*first), process_id(&catalog, &*second)];
    assert!(!std::env::temp_dir().join(format!("test-provider-{}", ids[0])).exists());
    assert!(signal("INT", &ids[0]));
    assert!(signal("HUP", &ids[0]));
    assert_eq!(process_id(&catalog, &*first), ids[0]);

    drop(first);
    wait_until(|| !signal("0", &ids[0]));
    assert_eq!(site.folder.log().last().unwrap(), "end shutdown provider");
    assert_eq!(process_id(&catalog, &*second), ids[1]);
    catalog.shut_down();
    assert!(!signal("0", &ids[1]));
}

/// The test runs itself again, as the engine that is killed.
#[cfg(target_os = "linux")]
#[test]
fn a_provider_is_tuned_and_dies_with_a_killed_engine() {
    if let Some(folder) = context().variable_os("KILLED_ENGINE_FOLDER") {
        let folder = PathBuf::from(folder);
        let site = Site { folder: Folder(folder.clone()), ..Site::new(Protocol::V6) };
        let catalog = site.catalog();
        // The thread that asks for a provider may end long before the provider should.
        let provider = std::thread::scope(|scope| scope.spawn(|| site.configure(&catalog)).join().unwrap());
        std::fs::write(folder.join("writing"), process_id(&catalog, &*provider)).unwrap();
        std::fs::rename(folder.join("writing"), folder.join("id")).unwrap();
        return wait_until(|| false);
    }
    let root = tempfile::tempdir().unwrap();
    let mut engine = Command::new(std::env::current_exe().unwrap())
        .arg("a_provider_is_tuned_and_dies_with_a_killed_engine")
        .env_clear()
        .envs([("KILLED_ENGINE_FOLDER", root.path()), ("TMPDIR", root.path())])
        .env("GOGC", "50")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| root.path().join("id").exists());
    let id = std::fs::read_to_string(root.path().join("id")).unwrap();
    let read = |name: &str| std::fs::read_to_string(format!("/proc/{id}/{name}"));
    let environment = read("environ");
    engine.kill().unwrap();
    engine.wait().unwrap();
    wait_until(|| read("status").ok().is_none_or(|status| status.contains("zombie")));
    for expected in ["GOGC=50", "TF_LOG_SDK_PROTO=off", "TF_LOG_PROVIDER_TEST=off"] {
        assert!(environment.as_ref().unwrap().split('\0').any(|variable| variable == expected), "{expected}");
    }
}

#[test]
fn a_reattached_provider_is_used_and_left_running() {
    let site = Site::new(Protocol::V5);
    let mut command = Command::new(&site.executable);
    command.envs([oxisol_plugin::MAGIC_COOKIE]).env("TMPDIR", site.root.path());
    let mut running = command.stdout(Stdio::piped()).spawn().unwrap();
    let handshake = BufReader::new(running.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let address = serde_json::json!({ "Network": "unix", "String": handshake.split('|').nth(3) });
    let described =
        serde_json::json!({ "hashicorp/test": { "Protocol": "grpc", "ProtocolVersion": 5, "Addr": address } });

    let mut catalog = Catalog::new(&context(), [], None).unwrap();
    assert_eq!(catalog.reattach("{").unwrap_err().summary, "Invalid TF_REATTACH_PROVIDERS");
    catalog.reattach(&described.to_string()).unwrap();
    let id = process_id(&catalog, &*site.configure(&catalog));
    drop(catalog);
    let has_ended = running.try_wait().unwrap().is_some();
    running.kill().unwrap();
    running.wait().unwrap();
    assert_eq!((id, has_ended), (running.id().to_string(), false));
}
