use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use oxisol_model::{Dialect, State};
use oxisol_syntax::Diagnostics;
use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::fake::{self, Server, answer, serve};
use crate::testing::*;
use crate::{Backend, BackendRecord, DataFolder, Encryption, LockInfo, Result};

/// Sees only the given variables, and never a metadata service.
fn configure(kind: &str, base: Json, extra: Json, variables: &Variables<'_>) -> Result<(Backend, TempDir)> {
    let merged = [base, extra].into_iter().flat_map(|it| it.as_object().cloned().unwrap()).collect();
    let folder = tempfile::tempdir().unwrap();
    let mut context = context(folder.path()).with_variable("AWS_EC2_METADATA_DISABLED", "true");
    for (name, value) in variables {
        context = context.with_variable(name, value);
    }
    let backend =
        Backend::new(settings(kind, Json::Object(merged)), &DataFolder::of(&context), &Encryption::default())?;
    Ok((backend, folder))
}

type Variables<'a> = [(&'a str, &'a str)];

const KEYS: &Variables<'_> = &[("AWS_ACCESS_KEY_ID", "ambient"), ("AWS_SECRET_ACCESS_KEY", "s")];

fn s3(server: &Server, extra: Json, variables: &Variables<'_>) -> Result<(Backend, TempDir)> {
    let url = &server.url;
    let endpoints = json!({ "s3": url, "dynamodb": url, "sts": url, "sso": url });
    let base = json!({ "bucket": "bucket", "key": "a b/s&t", "region": "r", "max_retries": 1, "endpoints": endpoints });
    configure("s3", base, extra, variables)
}

fn gcs(server: &Server, extra: Json) -> (Backend, TempDir) {
    let endpoint = format!("{}/storage/v1/b", server.url);
    let base = json!({ "bucket": "bucket", "prefix": "/p", "access_token": "t", "storage_custom_endpoint": endpoint });
    configure("gcs", base, extra, &[]).unwrap()
}

fn azure(server: &Server, extra: Json) -> (Backend, TempDir) {
    let base = json!({ "storage_account_name": "a", "container_name": "bucket", "key": "s&t", "access_key": "a2V5" });
    configure("azurerm", base, extra, &[("AZURE_STORAGE_SERVICE_ENDPOINT", &server.url)]).unwrap()
}

fn http(server: &Server, extra: Json) -> (Backend, TempDir) {
    let url = &server.url;
    let base = json!({ "address": url, "lock_address": url, "unlock_address": url, "retry_wait_min": 0 });
    configure("http", base, extra, &[]).unwrap()
}

fn read(backend: &Backend) -> Result<State> {
    backend.open("default", None)?.read(&mut Diagnostics::new())
}

fn check_states_and_locks(backend: &Backend) {
    assert!(read(backend).unwrap().is_empty());
    let mut session = open(backend);
    session.write(&state_of(&[("t.a", "1")])).unwrap();
    let error = backend.open("default", locking()).err().unwrap();
    assert!(error.detail.contains("Operation: test"), "{error}");
    session.close().unwrap();
    assert_eq!(listing(&read(backend).unwrap()), ["t.a=1"]);

    let dead = LockInfo::new("dead", String::new());
    backend.store("default").unwrap().lock(&dead).unwrap();
    assert!(backend.force_unlock("default", "other", &mut Diagnostics::new()).is_err());
    backend.force_unlock("default", &dead.id, &mut Diagnostics::new()).unwrap();
    open(backend).close().unwrap();
}

fn check_workspaces(backend: &Backend) {
    for name in ["green", "blue", "red"] {
        backend.create_workspace(name, locking()).unwrap();
    }
    backend.delete_workspace("red").unwrap();
    assert_eq!(backend.workspaces().unwrap(), ["default", "blue", "green"]);
}

/// What someone in another folder, who has no journal, would read.
fn stored(backend: &Backend) -> Vec<String> {
    let text = backend.store("default").unwrap().read().unwrap();
    text.map(|text| listing(&oxisol_formats::state_file::decode(&text, "the state").unwrap())).unwrap_or_default()
}

fn is_locked(backend: &Backend) -> bool {
    backend.open("default", locking()).is_err()
}

fn was_asked(server: &Server, text: &str) -> bool {
    format!("{:?}", server.log.lock()).contains(text)
}

#[test]
fn every_store_keeps_states_locks_and_workspaces_under_terraforms_names() {
    type Make = fn(&Server) -> (Backend, TempDir);
    let stores: [(Server, Make, &[&str]); 4] = [
        (
            serve(fake::aws()),
            |it| s3(it, json!({ "use_lockfile": true }), KEYS).unwrap(),
            &["/env:/blue/a b/s&t.tflock"],
        ),
        (serve(fake::aws()), |it| s3(it, json!({ "dynamodb_table": "t" }), KEYS).unwrap(), &["bucket/a b/s&t-md5"]),
        (serve(fake::gcs()), |it| gcs(it, json!({})), &["p/default.tfstate", "p/blue.tflock", "Bearer t"]),
        (serve(fake::azure()), |it| azure(it, json!({})), &["/bucket/s&tenv:blue", "SharedKey a:"]),
    ];
    for (server, make, names) in stores {
        let (backend, _folder) = make(&server);
        check_states_and_locks(&backend);
        check_workspaces(&backend);
        for name in names {
            assert!(was_asked(&server, name), "{name}");
        }
    }
    let (backend, _folder) = http(&serve(fake::http()), json!({}));
    check_states_and_locks(&backend);
    assert!(backend.create_workspace("blue", None).is_err());
}

/// A journal that an earlier release left is found only while these stay the same.
#[test]
fn the_name_of_a_journal_follows_from_the_location_of_its_state() {
    let cases = [
        ("s3", json!({ "bucket": "b", "key": "k", "region": "r" }), "s3://b/k"),
        (
            "s3",
            json!({ "bucket": "b", "key": "k", "region": "r", "endpoint": "localhost:1" }),
            "s3://b/k at localhost:1",
        ),
        ("gcs", json!({ "bucket": "b", "prefix": "p", "access_token": "t" }), "gs://b/p/default.tfstate"),
        ("azurerm", json!({ "storage_account_name": "a", "container_name": "c", "key": "k" }), "azurerm://a/c/k"),
        ("http", json!({ "address": "http://u:p@localhost/s?a" }), "http://localhost/s?(e8b7be43)"),
        (
            "pg",
            json!({ "conn_str": "postgres://u@localhost/d" }),
            r#"the row "default" of "terraform_remote_state"."states" at localhost:5432/d"#,
        ),
    ];
    let stores = cases.map(|(kind, arguments, location)| {
        let store = configure(kind, arguments, json!({}), &[]).unwrap().0.store("default").unwrap();
        assert_eq!(store.location(), location);
        store
    });
    let anchor = crate::journal::anchor(&*stores[0], &DataFolder::of(&context("/".as_ref())));
    assert_eq!(anchor.path.to_string(), ".terraform/journals/98c77db33fca51d3a729b9eb4232d150");
}

#[test]
fn a_store_that_is_missing_or_failing_is_never_an_empty_one() {
    let other = json!({ "bucket": "other" });
    for (backend, _folder) in [
        s3(&serve(fake::aws()), other.clone(), KEYS).unwrap(),
        s3(&serve(|_| answer(404, "no such page")), json!({}), KEYS).unwrap(),
        s3(&serve(|_| answer(403, "")), json!({}), KEYS).unwrap(),
        gcs(&serve(fake::gcs()), other),
        azure(&serve(fake::azure()), json!({ "container_name": "other" })),
        http(&serve(|_| answer(503, "")), json!({})),
        http(&serve(|_| answer(200, "<html>Sign in</html>")), json!({})),
        configure("pg", json!({ "conn_str": "host=/nowhere/to/be/found" }), json!({}), &[]).unwrap(),
    ] {
        assert!(read(&backend).is_err(), "{:?}", backend.settings());
    }
}

#[test]
fn a_lock_whose_answer_was_lost_is_still_ours() {
    let mut store = fake::aws();
    let mut is_first = true;
    let server = serve(move |request| {
        let reply = store(request);
        if std::mem::take(&mut is_first) { answer(503, "") } else { reply }
    });
    open(&s3(&server, json!({ "use_lockfile": true }), KEYS).unwrap().0).close().unwrap();
    assert_eq!(server.log.lock().iter().filter(|request| request.method == "PUT").count(), 2);
}

#[test]
fn a_digest_that_could_not_be_written_does_not_shut_the_state_away() {
    let mut store = fake::aws();
    let mut digests = 0;
    let server = serve(move |request| {
        digests += usize::from(request.body.contains("Digest"));
        if request.body.contains("Digest") && digests > 1 { answer(403, "") } else { store(request) }
    });
    let (backend, _folder) = s3(&server, json!({ "dynamodb_table": "t" }), KEYS).unwrap();
    open(&backend).write(&state_of(&[("t.a", "1")])).unwrap();
    assert!(open(&backend).write(&state_of(&[("t.a", "2")])).is_err());
    assert_eq!(listing(&read(&backend).unwrap()), ["t.a=2"]);
}

#[test]
fn a_write_that_failed_may_have_landed_so_its_serial_is_not_used_again() {
    let mut store = fake::http();
    let mut writes = 0;
    let server = serve(move |request| {
        writes += usize::from(request.method == "POST");
        let reply = store(request);
        if request.method == "POST" && writes == 2 { answer(403, "") } else { reply }
    });
    let (backend, _folder) = http(&server, json!({}));
    let mut session = open(&backend);
    let written = ["1", "2", "1"].map(|value| session.write(&state_of(&[("t.a", value)])).is_ok());
    let state = read(&backend).unwrap();
    assert_eq!((written, state.serial, listing(&state)), ([true, false, true], 3, vec!["t.a=1".to_owned()]));
}

#[test]
fn a_store_that_fails_halts_the_apply_and_loses_nothing() {
    let (backend, _folder, is_down) = http_that_can_fail();
    let mut session = open(&backend);
    let journal = session.journal(&State::default()).unwrap();
    futures::executor::block_on(journal.record(update("t.a", Some("1")))).unwrap();
    while journal.check().is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    futures::executor::block_on(journal.record(update("t.b", Some("2")))).unwrap();
    drop((journal, session));
    is_down.store(false, Ordering::SeqCst);
    open(&backend).read(&mut Diagnostics::new()).unwrap();
    assert_eq!(stored(&backend), ["t.a=1", "t.b=2"]);
}

#[test]
fn force_unlock_stores_what_a_dead_apply_finished_before_it_releases_the_lock() {
    type Make = fn(&Server) -> (Backend, TempDir);
    let stores: [(Server, Make); 5] = [
        (serve(fake::aws()), |it| s3(it, json!({ "use_lockfile": true }), KEYS).unwrap()),
        (serve(fake::aws()), |it| s3(it, json!({ "use_lockfile": true, "dynamodb_table": "t" }), KEYS).unwrap()),
        (serve(fake::gcs()), |it| gcs(it, json!({}))),
        (serve(fake::azure()), |it| azure(it, json!({}))),
        (serve(fake::http()), |it| http(it, json!({}))),
    ];
    for (server, make) in stores {
        let (backend, folder) = make(&server);
        let id = die_holding_the_lock(&backend, "1");
        let mut warnings = Diagnostics::new();

        let error = backend.force_unlock("default", "wrong", &mut warnings).unwrap_err();
        assert!(error.detail.contains("not wrong"), "{error}");
        assert!(is_locked(&backend) && warnings.is_empty());

        backend.force_unlock("default", &id, &mut warnings).unwrap();
        assert_eq!(stored(&backend), ["t.a=1"]);
        assert!(!is_locked(&backend));
        assert!(names_in(&folder.path().join(".terraform/journals")).is_empty());
    }
}

/// An `http` backend whose server refuses every state while the flag is set.
fn http_that_can_fail() -> (Backend, TempDir, Arc<AtomicBool>) {
    let mut store = fake::http();
    let is_down = Arc::new(AtomicBool::new(true));
    let watched = is_down.clone();
    let server = serve(move |request| {
        if request.method == "POST" && watched.load(Ordering::SeqCst) { answer(500, "") } else { store(request) }
    });
    let (backend, folder) = http(&server, json!({}));
    (backend, folder, is_down)
}

#[test]
fn force_unlock_keeps_the_lock_and_the_journal_while_the_store_fails() {
    let (backend, _folder, is_down) = http_that_can_fail();
    let id = die_holding_the_lock(&backend, "1");
    let mut warnings = Diagnostics::new();
    let error = backend.force_unlock("default", &id, &mut warnings).unwrap_err();
    assert!(error.hint.as_ref().unwrap().ends_with("out of .terraform/journals"), "{error}");
    assert!(is_locked(&backend) && warnings.is_empty());

    is_down.store(false, Ordering::SeqCst);
    assert!(backend.force_unlock("default", "wrong", &mut warnings).is_err());
    assert!(stored(&backend).is_empty());
    backend.force_unlock("default", &id, &mut warnings).unwrap();
    assert_eq!(stored(&backend), ["t.a=1"]);
    assert_eq!(warnings[0].summary, "An earlier apply did not end cleanly");
}

#[test]
fn force_unlock_releases_someone_elses_lock_even_if_our_journal_cannot_be_stored() {
    let (backend, _folder, _is_down) = http_that_can_fail();
    let ours = die_holding_the_lock(&backend, "1");
    let mut colleague = backend.store("default").unwrap();
    colleague.force_unlock(&ours).unwrap();
    let theirs = LockInfo::new("dead", String::new());
    colleague.lock(&theirs).unwrap();

    let mut warnings = Diagnostics::new();
    backend.force_unlock("default", &theirs.id, &mut warnings).unwrap();
    assert_eq!(warnings[0].summary, "Cannot store the recovered state");
    assert!(!is_locked(&backend));
    assert_eq!(listing(&read(&backend).unwrap()), ["t.a=1"]);
}

#[test]
fn force_unlock_stores_the_journal_even_if_the_lock_is_gone() {
    let (backend, _folder) = s3(&serve(fake::aws()), json!({ "use_lockfile": true }), KEYS).unwrap();
    let id = die_holding_the_lock(&backend, "1");
    backend.store("default").unwrap().force_unlock(&id).unwrap();
    let error = backend.force_unlock("default", &id, &mut Diagnostics::new()).unwrap_err();
    assert_eq!(error.detail, "The state is not locked.");
    assert_eq!(stored(&backend), ["t.a=1"]);
}

#[test]
fn force_unlock_does_not_replay_a_journal_over_a_state_that_has_changed() {
    let (backend, _folder, is_down) = http_that_can_fail();
    let id = die_holding_the_lock(&backend, "1");
    is_down.store(false, Ordering::SeqCst);
    let mut other = backend.store("default").unwrap();
    other.adopt_lock(&id, None).unwrap();
    other.write(oxisol_formats::state_file::encode(&state_of(&[("t.theirs", "2")])).unwrap().into()).unwrap();

    let mut warnings = Diagnostics::new();
    backend.force_unlock("default", &id, &mut warnings).unwrap();
    assert!(warnings[0].detail.contains("t.a (created or changed)"), "{warnings}");
    assert_eq!(stored(&backend), ["t.theirs=2"]);
}

#[test]
fn force_unlock_refuses_the_lock_of_an_apply_that_is_running_in_this_folder() {
    let (backend, _folder) = http(&serve(fake::http()), json!({}));
    let mut session = open(&backend);
    let _journal = session.journal(&State::default()).unwrap();
    let error = backend.force_unlock("default", &session.forget_lock(), &mut Diagnostics::new()).unwrap_err();
    assert!(error.detail.contains("is still running"), "{error}");
    assert!(is_locked(&backend));
}

#[test]
fn a_redirected_write_is_not_taken_for_a_write_and_credentials_stay_with_their_host() {
    let target = serve(fake::http());
    let location = format!("location: {}/moved\r\n", target.url);
    let server = serve(move |_| (302, location.clone(), String::new()));
    let (backend, _folder) = http(&server, json!({ "username": "u", "password": "p" }));
    assert!(backend.open("default", None).unwrap().write(&state_of(&[("t.a", "1")])).is_err());
    assert!(was_asked(&server, "Basic dTpw") && was_asked(&target, "/moved") && !was_asked(&target, "Basic"));
}

const FAR_FUTURE: &str = "2999-01-01T00:00:00Z";

/// Temporary keys, in a form that a credential process, a container and an instance can all give.
fn keys(id: &str) -> Json {
    json!({
        "Version": 1, "Code": "Success", "Expiration": FAR_FUTURE,
        "AccessKeyId": id, "SecretAccessKey": "s", "Token": "t",
    })
}

/// Also stands in for SSO, a container's endpoint and an instance's metadata. Each key is named after its source.
fn aws_with_credential_services() -> Server {
    let mut store = fake::aws();
    serve(move |request| match request.path.as_str() {
        "/federation/credentials" => {
            let keys = json!({ "accessKeyId": "sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 32472144000000_u64 });
            answer(200, json!({ "roleCredentials": keys }))
        }
        "/container" => answer(200, keys("container")),
        path if path.ends_with("/security-credentials/role") => answer(200, keys("instance")),
        "/latest/api/token" => (200, "x-aws-ec2-metadata-token-ttl-seconds: 21600\r\n".into(), "token".into()),
        path if path.starts_with("/latest/") => answer(200, "role"),
        _ => store(request),
    })
}

#[test]
fn aws_credentials_come_from_the_source_that_the_sdks_would_choose() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().to_str().unwrap();
    let file = |name: &str, text: &str| {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
        format!("{home}/{name}")
    };
    let config = format!(
        "[profile chained]\nrole_arn = arn:aws:iam::123456789012:role/chained\nsource_profile = filed\n\
         [profile process]\ncredential_process = cat {}\n[profile cycle]\nrole_arn = r\nsource_profile = cycle\n\
         [profile broken]\ncredential_process = false\n\
         [profile sso]\nsso_start_url = https://example.test\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = n\n",
        file("process", &keys("process").to_string())
    );
    file(".aws/config", &config);
    file(".aws/credentials", "[filed]\naws_access_key_id = filed\naws_secret_access_key = s\n");
    let cache = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY, b"https://example.test");
    file(
        &format!(".aws/sso/cache/{}.json", hex::encode(cache)),
        &json!({ "accessToken": "t", "expiresAt": FAR_FUTURE }).to_string(),
    );
    let token = file("token", "jwt");
    let other = file("other", "[default]\naws_access_key_id = other\naws_secret_access_key = s");

    let server = aws_with_credential_services();
    let role = |name| format!("arn:aws:iam::123456789012:role/{name}");
    let web = role("web");
    let container = format!("{}/container", server.url);
    let metadata = [("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url.as_str()), ("AWS_EC2_METADATA_DISABLED", "")];
    let cases: &[(Json, &Variables<'_>, Option<&str>)] = &[
        (json!({}), KEYS, Some("ambient")),
        (json!({ "access_key": "static", "secret_key": "s" }), KEYS, Some("static")),
        (json!({ "profile": "filed" }), KEYS, Some("filed")),
        (json!({ "shared_credentials_files": ["~/absent", other] }), &[], Some("other")),
        (json!({ "profile": "chained" }), &[], Some("chained")),
        (json!({}), &[("AWS_PROFILE", "process")], Some("process")),
        (json!({ "profile": "sso" }), &[], Some("sso")),
        (json!({ "assume_role": { "role_arn": role("assumed"), "duration": "1h30m" } }), KEYS, Some("assumed")),
        (json!({ "assume_role_with_web_identity": { "role_arn": web, "web_identity_token": "t" } }), &[], Some("web")),
        (json!({}), &[("AWS_ROLE_ARN", &web), ("AWS_WEB_IDENTITY_TOKEN_FILE", &token)], Some("web")),
        (json!({}), &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container)], Some("container")),
        (json!({}), &metadata, Some("instance")),
        (json!({ "allowed_account_ids": ["111"] }), KEYS, Some("ambient")),
        (json!({ "forbidden_account_ids": ["111"] }), KEYS, None),
        (json!({ "profile": "cycle" }), &metadata, None),
        (json!({ "profile": "broken" }), &metadata, None),
        (json!({ "profile": "misspelt" }), &metadata, None),
        (json!({ "skip_metadata_api_check": true }), &metadata, None),
        (json!({}), &metadata[..1], None),
    ];
    for (extra, variables, key) in cases {
        server.log.lock().clear();
        let variables = [variables, &[("HOME", home), ("PATH", "/usr/bin:/bin")][..]].concat();
        let result = s3(&server, extra.clone(), &variables).and_then(|(backend, _folder)| read(&backend));
        assert_eq!(result.is_ok(), key.is_some(), "{extra} {variables:?} {result:?}");
        match key {
            Some(key) => {
                assert!(server.log.lock().last().unwrap().field("authorization").contains(&format!("={key}/")))
            }
            None => assert!(!was_asked(&server, "/latest/") && !was_asked(&server, "/bucket"), "{extra}"),
        }
    }
}

#[test]
fn s3_arguments_reach_the_request_or_are_refused() {
    let server = serve(fake::aws());
    let key = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";
    for (extra, header, value) in [
        (json!({ "encrypt": true }), "x-amz-server-side-encryption", "AES256"),
        (json!({ "encrypt": true, "kms_key_id": "k" }), "x-amz-server-side-encryption-aws-kms-key-id", "k"),
        (json!({ "encrypt": true, "sse_customer_key": key }), "x-amz-server-side-encryption-customer-key", key),
        (json!({ "acl": "private" }), "x-amz-acl", "private"),
        (json!({ "state_tags": { "a:b": "c d" } }), "x-amz-tagging", "a%3Ab=c%20d"),
        (json!({ "skip_s3_checksum": true }), "x-amz-checksum-sha256", ""),
    ] {
        open(&s3(&server, extra, KEYS).unwrap().0).write(&state_of(&[("t.a", header)])).unwrap();
        let last = server.log.lock().pop().unwrap();
        assert_eq!((last.method.as_str(), last.field(header)), ("PUT", value));
    }
    for extra in [
        json!({ "key": "/state" }),
        json!({ "key": null }),
        json!({ "region": "evil.test/" }),
        json!({ "access_key": "secret" }),
        json!({ "encrypt": true, "sse_customer_key": "secret" }),
        json!({ "endpoint": "secret" }),
        json!({ "assume_role": { "role_arn": "r", "duration": "1s" } }),
    ] {
        let error = s3(&server, extra, KEYS).err().unwrap();
        assert!(error.summary.contains("argument") && !error.detail.contains("\"secret\""), "{error}");
    }
}

#[test]
fn azure_finds_its_key_or_token_through_entra_id() {
    let blobs = serve(fake::azure());
    let services = serve(|request| {
        let url = format!("http://{}", request.field("host"));
        let cloud = json!({ "resourceManager": url, "authentication": { "loginEndpoint": url }, "suffixes": { "storage": "x" } });
        answer(
            200,
            match request.path.as_str() {
                "/metadata/endpoints" => cloud,
                "/ci" => json!({ "value": "from-ci" }),
                _ => json!({ "access_token": "issued", "keys": [{ "value": "a2V5" }] }),
            },
        )
    });
    let url = &services.url;
    for (mut extra, asked, shown) in [
        (json!({ "client_secret": "s" }), "/subscriptions/s/resourceGroups/g/", "SharedKey a:"),
        (json!({ "use_azuread_auth": true, "client_secret": "s" }), "client_secret=s", "Bearer issued"),
        (
            json!({ "use_oidc": true, "oidc_request_url": format!("{url}/ci"), "oidc_request_token": "t" }),
            "=from-ci",
            "SharedKey",
        ),
        (
            json!({ "use_azuread_auth": true, "use_msi": true, "msi_endpoint": format!("{url}/msi") }),
            "/msi",
            "Bearer issued",
        ),
        (json!({ "sas_token": "?sig=x" }), "/metadata", "\"sig\": \"x\""),
    ] {
        for (name, value) in [
            ("access_key", ""),
            ("metadata_host", url),
            ("tenant_id", "t"),
            ("client_id", "c"),
            ("subscription_id", "s"),
            ("resource_group_name", "g"),
        ] {
            extra[name] = value.into();
        }
        read(&azure(&blobs, extra).0).unwrap();
        assert!(was_asked(&services, asked) && was_asked(&blobs, shown), "{asked}");
        services.log.lock().clear();
        blobs.log.lock().clear();
    }
}

#[test]
fn azure_encrypts_with_the_users_key_or_scope() {
    let key = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";
    for (name, header, value) in
        [("customer_provided_key", "x-ms-encryption-key", key), ("encryption_scope", "x-ms-encryption-scope", "ours")]
    {
        let server = serve(fake::azure());
        check_states_and_locks(&azure(&server, json!({ name: value, "snapshot": true })).0);
        for request in server.log.lock().iter() {
            let is_write = request.method == "PUT" && request.field("comp") != "lease";
            let needs_it = is_write || (value == key && request.method != "PUT");
            assert_eq!(request.field(header) == value, needs_it, "{request:?}");
        }
    }
    let base = json!({ "storage_account_name": "a", "container_name": "c", "key": "k" });
    for extra in
        [json!({ "customer_provided_key": key, "encryption_scope": "s" }), json!({ "customer_provided_key": "a2V5" })]
    {
        let error = configure("azurerm", base.clone(), extra, &[]).err().unwrap();
        assert!(error.detail.contains("customer_provided_key"), "{error}");
    }
}

#[test]
fn an_argument_that_a_peer_lacks_still_counts_as_a_change_of_the_backend() {
    let block = |scope: Json| {
        settings("azurerm", json!({ "storage_account_name": "a", "container_name": "c", "encryption_scope": scope }))
    };
    for dialect in [Dialect::Terraform, Dialect::OpenTofu] {
        for (before, after) in [(json!(null), json!("a")), (json!("a"), json!("b")), (json!("a"), json!(null))] {
            let before = block(before);
            assert!(!BackendRecord::new(&before, before.clone(), dialect).matches(&block(after)));
        }
    }
}

/// An `s3` backend whose table answers with the error that is put into the mutex.
fn s3_with_failing_table(extra: Json) -> (Backend, TempDir, Arc<Mutex<Option<&'static str>>>) {
    let mut store = fake::aws();
    let failure = Arc::new(Mutex::new(None));
    let watched = failure.clone();
    let server = serve(move |request| match *watched.lock() {
        Some(code) if !request.field("x-amz-target").is_empty() => answer(400, json!({ "__type": code })),
        _ => store(request),
    });
    let (backend, folder) = s3(&server, extra, KEYS).unwrap();
    (backend, folder, failure)
}

#[test]
fn a_table_that_is_deleted_under_the_lock_loses_no_state_but_cannot_be_locked_again() {
    for uses_lock_file in [false, true] {
        let (backend, _folder, failure) =
            s3_with_failing_table(json!({ "dynamodb_table": "t", "use_lockfile": uses_lock_file }));
        let mut session = open(&backend);
        *failure.lock() = Some("ResourceNotFoundException");
        session.write(&state_of(&[("t.a", "1")])).unwrap();
        session.close().unwrap();
        assert_eq!(stored(&backend), ["t.a=1"]);
        let error = backend.open("default", locking()).err().unwrap();
        assert!(error.detail.contains("ResourceNotFoundException"), "{error}");
    }
}

#[test]
fn a_forbidden_table_keeps_no_state_from_being_read_or_stored() {
    let (backend, _folder, failure) = s3_with_failing_table(json!({ "dynamodb_table": "t" }));
    *failure.lock() = Some("AccessDeniedException");
    let error = backend.open("default", None).unwrap().write(&state_of(&[("t.a", "1")])).unwrap_err();
    assert!(error.to_string().contains("The state is stored"), "{error}");
    assert_eq!(stored(&backend), ["t.a=1"]);
}
