use super::*;

/// With these files in the home folder.
fn load(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<CliConfig> {
    let home = tempfile::tempdir().unwrap();
    for (name, text) in files {
        files::write(&home.path().join(name), text.as_bytes()).unwrap();
    }
    let home = home.path().to_str().unwrap();
    let mut context = Context::new("/").with_variable("HOME", home);
    for (name, text) in variables {
        context = context.with_variable(name, text.replace('~', home));
    }
    CliConfig::load(&context, &mut Diagnostics::new())
}

fn source(text: &str) -> ProviderSource {
    ProviderSource::parse(text).unwrap()
}

#[test]
fn both_syntaxes_give_the_same_settings() {
    let native = r#"
        /* a */ plugin_cache_dir = "${ROOT}/cache/$NAME.d" // b
        disable_checkpoint = true
        credentials "Example.test:443" { token = "secret" }
        credentials_helper "vault" { args = ["-a", "b",] }
        host "example.test" { services = { "modules.v1" = "https://other.test/" } }
        provider_installation {
          dev_overrides { "acme/tool" = "/build" }
          filesystem_mirror {
            path    = "/mirror"
            include = ["acme/*"]
          }
          direct {} # c
        }"#;
    let json = r#"{
        "plugin_cache_dir": "/root/cache/x.d",
        "credentials": {"example.test": {"token": "secret", "other": 1}},
        "credentials_helper": {"vault": {"args": ["-a", "b"]}},
        "host": {"example.test": {"services": {"modules.v1": "https://other.test/"}}},
        "provider_installation": [{
          "dev_overrides": {"acme/tool": "/build"},
          "filesystem_mirror": [{"path": "/mirror", "include": ["acme/*"]}],
          "direct": {}
        }]}"#;
    let saved_on_windows = format!("\u{feff}{}", native.replace('\n', "\r\n"));
    let shown = [native, json, &saved_on_windows].map(|text| {
        let config = load(&[(".terraformrc", text)], &[("ROOT", "/root"), ("NAME", "x")]).unwrap();
        assert_eq!(config.tokens["example.test"].0, "secret");
        format!("{:?}", CliConfig { plugin_folders: Vec::new(), ..config })
    });
    assert!(shown.iter().all(|text| *text == shown[0]), "{shown:#?}");
    assert!(shown[0].contains("/root/cache/x.d") && shown[0].contains("/build") && !shown[0].contains("\"secret\""));
}

#[test]
fn the_first_file_wins_and_a_named_file_stands_alone() {
    let files = [
        (".tofurc", "credentials \"a\" { token = \"tofu\" }"),
        (".terraformrc", "credentials \"c\" { token = \"terraform\" }"),
        (".terraform.d/credentials.tfrc.json", r#"{"credentials": {"a": {"token": "x"}, "b": {"token": "stored"}}}"#),
        (".terraform.d/notes.txt", "{{{"),
    ];
    let tokens = |variables| load(&files, variables).unwrap().tokens.into_values().map(|it| it.0).collect::<Vec<_>>();
    assert_eq!(tokens(&[]), ["tofu", "stored"]);
    assert_eq!(tokens(&[("TF_CLI_CONFIG_FILE", "~/.terraformrc")]), ["terraform"]);
}

#[test]
fn patterns_select_providers() {
    let text = r#"provider_installation { direct { include = ["registry.terraform.io/*/*", "Example.test/acme/*"], exclude = ["*/aws"] } }"#;
    let methods = load(&[(".terraformrc", text)], &[]).unwrap().methods.unwrap();
    for (name, is_served) in [
        ("hashicorp/null", true),
        ("registry.opentofu.org/hashicorp/null", true),
        ("hashicorp/aws", false),
        ("example.test/acme/aws", true),
        ("example.test/other/tool", false),
    ] {
        assert_eq!(methods[0].serves(&source(name)), is_served, "{name}");
    }
}

#[test]
fn mistakes_are_placed_and_never_quoted() {
    let deep = "a = ".to_owned() + &"[".repeat(100_000);
    for (text, expected) in [
        ("\ncredentials \"a\" { token = \"secret }", ":2: This string is not closed"),
        ("credentials \"a\" { token = \"secret\"", "closing brace"),
        ("provider_installation { filesystem_mirorr {} }", "Did you mean \"filesystem_mirror\"?"),
        ("provider_installation { filesystem_mirror {} }", "needs a path"),
        ("provider_installation { direct { include = [\"a*/b\"] } }", "is not a pattern"),
        ("provider_installation {}\nprovider_installation {}", "only one"),
        (&deep, "nest 32 deep"),
        (&"a ".repeat(100_000), "nest 32 deep"),
    ] {
        let error = load(&[(".terraformrc", text)], &[]).unwrap_err();
        assert!(error.detail.contains(expected) && !error.detail.contains("secret") && error.span.is_none(), "{error}");
    }
}
