use futures::StreamExt;
use oxisol_model::{ActionUpdate, Attributes, ImportKey, ListRequest, Nesting, StoredObject};
use oxisol_value::{Marks, Path};

use super::*;

/// Runs `test` within an executor, as the engine does.
fn on_both_protocols(test: impl AsyncFn(&Site, &Catalog, &dyn Provider)) {
    for protocol in PROTOCOLS {
        let site = Site::new(protocol);
        let catalog = site.catalog();
        let provider = site.configure(&catalog);
        block_on(test(&site, &catalog, &*provider));
    }
}

fn stored(version: u64, attributes: &'static str, identity: &'static str) -> StoredObject {
    let json = |text: &'static str| Attributes::Json { text: text.into(), sensitive_paths: Vec::new() };
    StoredObject {
        schema_version: version,
        attributes: json(attributes),
        identity_schema_version: version,
        identity: Some(json(identity)),
        private: "kept".into(),
        is_tainted: false,
        dependencies: Default::default(),
        instance_dependencies: Arc::new([]),
        create_before_destroy: false,
        skip_destroy: false,
        unknown_fields: Default::default(),
    }
}

#[test]
fn describes_every_nesting_mode_and_flag() {
    for protocol in PROTOCOLS {
        let site = Site::new(protocol);
        let schemas = site.catalog().schema(&source()).unwrap();
        assert_eq!(schemas.type_names(Mode::Managed), ["test_object", "test_other"]);
        assert_eq!(schemas.function_names(), ["join", "repeat"]);
        assert!(schemas.resource(Mode::Data, "test_object").is_none());
        let schema = schemas.resource(Mode::Managed, "test_object").unwrap();
        let member = |name: &str| schema.block.member(name);
        let nesting =
            |name: String| member(&name).map(|found| (found.is_block, found.nested.as_ref().unwrap().nesting));
        for (block, attribute, mode) in [
            ("single", "single_object", Nesting::Single),
            ("list", "list_objects", Nesting::List),
            ("set", "set_objects", Nesting::Set),
            ("map", "map_objects", Nesting::Map),
        ] {
            assert_eq!(nesting(format!("{block}_block")), Some((true, mode)));
            assert_eq!(nesting(attribute.into()), (protocol == Protocol::V6).then_some((false, mode)));
        }
        assert_eq!(nesting("group_block".into()), Some((true, Nesting::Group)));
        assert!(member("password").unwrap().write_only && !member("secret").unwrap().write_only);
        assert!(member("secret").unwrap().sensitive && member("old_value").unwrap().documentation.deprecated);
        assert!(schema.identity.as_ref().unwrap().block.member("id").unwrap().required);
    }
}

#[test]
fn creates_reads_replaces_and_deletes() {
    on_both_protocols(async |site, catalog, provider| {
        let kind = ProviderType::object(catalog);
        let config = r#"{"name":"a","password":"hidden","set_block":[{"key":"x"}]}"#;
        let created = succeeded(kind.create(provider, config).await).object;
        assert_eq!(text(created.identity.as_ref().unwrap(), "id"), "a-1");
        assert!(created.value.is_wholly_known() && created.value.get("password").unwrap().is_null());
        assert_eq!(site.folder.password("a-1").unwrap(), "hidden");

        let marked = Object { value: created.value.clone().with_marks(Marks::SENSITIVE), ..created.clone() };
        let read = succeeded(provider.read(kind.ty(), &marked).await);
        assert_eq!((&read.value, &read.private), (&created.value, &created.private));

        let renamed = kind.value(r#"{"name":"b"}"#);
        let plan = succeeded(provider.plan(kind.ty(), &read, &renamed, &renamed).await);
        assert_eq!(plan.requires_replace, [Path::new().attribute("name")]);

        let null = kind.value("null");
        let plan = succeeded(provider.plan(kind.ty(), &read, &null, &null).await);
        let plans = site.folder.log().iter().filter(|line| *line == "end plan a").count();
        assert_eq!(plans == 2, catalog.schema(&source()).unwrap().capabilities().plan_destroy);
        assert!(succeeded(provider.apply(kind.ty(), &read.value, &plan.object, &null).await).object.value.is_null());
        assert!(succeeded(provider.read(kind.ty(), &read).await).value.is_null());
        assert_eq!(site.folder.changes(), ["create a", "delete a"]);
    });
}

#[test]
fn reports_faults() {
    on_both_protocols(async |site, catalog, provider| {
        let kind = ProviderType::object(catalog);
        let config = kind.value(r#"{"name":"a","faults":["validate warning","plan defer"]}"#);
        let [warning] = &provider.validate(kind.ty(), &config).await[..] else { panic!("expected one problem") };
        assert!(!warning.is_error());
        assert_eq!(warning.path, Some(Path::new().attribute("name")));
        let deferred = provider.plan(kind.ty(), &kind.value("null").into(), &config, &config).await;
        assert_eq!(summaries(&deferred.problems), ["Provider deferred an operation"]);

        site.folder.set_faults("b create partial\nb create legacy\nc create 100%");
        let partial = kind.create(provider, r#"{"name":"b"}"#).await;
        assert_eq!(summaries(&partial.problems), ["Injected partial result"]);
        assert!(partial.value.is_some_and(|applied| applied.is_legacy && text(&applied.object.value, "id") == "b-1"));
        let refused = kind.create(provider, r#"{"name":"c"}"#).await;
        assert!(refused.problems[0].detail.contains("there is no fault \"100%\""), "{:?}", refused.problems);
    });
}

#[test]
fn upgrades_and_moves_stored_objects() {
    on_both_protocols(async |_, catalog, provider| {
        let kind = ProviderType::object(catalog);
        for stored in [
            stored(0, r#"{"id":"a-1","text":"v"}"#, r#"{"key":"a-1"}"#),
            stored(1, r#"{"id":"a-1","value":"v"}"#, r#"{"id":"a-1"}"#),
            stored(1, r#"{"id":"a-1","value":"v","since_removed":1}"#, r#"{"id":"a-1"}"#),
        ] {
            let object = succeeded(provider.upgrade(kind.ty(), &stored).await);
            assert_eq!((text(&object.value, "value"), text(&object.identity.unwrap(), "id")), ("v", "a-1"));
            assert_eq!(object.private, "kept");
        }
        let newer = provider.upgrade(kind.ty(), &stored(2, "{}", "{}")).await;
        assert_eq!(summaries(&newer.problems), ["Resource instance managed by newer provider version"]);
        let other = stored(1, r#"{"id":"a-1"}"#, "{}");
        let moved = succeeded(provider.move_object(kind.ty(), &source(), "test_other", &other).await);
        assert_eq!(text(&moved.identity.unwrap(), "id"), "a-1");
    });
}

#[test]
fn imports_lists_and_looks_up() {
    on_both_protocols(async |_, catalog, provider| {
        let kind = ProviderType::object(catalog);
        let created = succeeded(kind.create(provider, r#"{"name":"a","value":"v"}"#).await).object;
        succeeded(kind.create(provider, r#"{"name":"b"}"#).await);
        for key in [ImportKey::Id("a-1".into()), ImportKey::Identity(created.identity.clone().unwrap())] {
            assert_eq!(succeeded(provider.import(kind.ty(), &key).await)[0].object.value, created.value);
        }
        let generated = succeeded(provider.generate_config(kind.ty(), &created.value).await);
        assert_eq!(generated, kind.value(r#"{"name":"a","value":"v"}"#));

        let list = ProviderType::new(catalog, Mode::List, "test_object");
        for (limit, include_resource, expected) in [(1, true, vec!["a"]), (9, false, vec!["a", "b"])] {
            let request = ListRequest { listed: &kind.schema, config: &list.value("{}"), include_resource, limit };
            let found = succeeded(provider.list(list.ty(), request).await);
            assert_eq!(found.iter().map(|object| &object.display_name).collect::<Vec<_>>(), expected);
            assert_eq!(found[0].value.is_some(), include_resource);
        }

        let lookup = ProviderType::new(catalog, Mode::Data, "test_lookup");
        let found = succeeded(provider.read_data(lookup.ty(), &lookup.value(r#"{"name":"a"}"#)).await);
        assert_eq!((text(&found, "value"), text(&found, "terraform_version")), ("v", oxisol_model::TERRAFORM_VERSION));
    });
}

#[test]
fn opens_renews_and_closes_a_lease() {
    on_both_protocols(async |site, catalog, provider| {
        let kind = ProviderType::new(catalog, Mode::Ephemeral, "test_lease");
        let config = kind.value(r#"{"name":"l","renew_after_milliseconds":10}"#);
        assert!(provider.validate(kind.ty(), &config).await.is_empty());
        let (value, lease) = succeeded(provider.open(kind.ty(), &config).await);
        assert_eq!(text(&value, "token"), "lease-of-l");
        let renewed = succeeded(provider.renew(kind.ty(), &lease).await);
        assert!(lease.renew_at.is_some() && renewed.renew_at.is_some());
        assert!(provider.close(kind.ty(), &renewed).await.is_empty());
        assert_eq!(site.folder.log().last().unwrap(), "end close l");
    });
}

#[test]
fn an_action_always_ends_with_its_outcome() {
    on_both_protocols(async |site, catalog, provider| {
        let kind = ProviderType::new(catalog, Mode::Action, "test_notify");
        let config = kind.value(r#"{"name":"n"}"#);
        assert!(provider.plan_action(kind.ty(), &config).await.is_empty());
        for (faults, expected) in [
            ("", vec!["notifying", ""]),
            ("n invoke error", vec!["notifying", "Injected error"]),
            ("n invoke crash", vec!["Provider crashed"]),
        ] {
            site.folder.set_faults(faults);
            let updates = provider.invoke_action(kind.ty(), &config).await.map(|update| match update {
                ActionUpdate::Progress(message) => message,
                ActionUpdate::Completed(problems) => summaries(&problems).concat(),
            });
            assert_eq!(updates.collect::<Vec<_>>().await, expected);
        }
    });
}

#[test]
fn calls_functions_with_messages_of_any_size() {
    on_both_protocols(async |_, _, provider| {
        assert_eq!(provider.call_function("join", &["-", "a", "b"].map(Value::from)).unwrap(), "a-b".into());
        assert_eq!(provider.call_function("repeat", &["a".into(), (-1_i64).into()]).unwrap_err().argument, Some(1));
        let large = provider.call_function("repeat", &["a".repeat(5 << 20).into(), 2_i64.into()]).unwrap();
        assert_eq!(large.as_str().unwrap().len(), 10 << 20);
    });
}

#[test]
fn stop_ends_the_calls_in_progress() {
    on_both_protocols(async |site, catalog, provider| {
        let kind = ProviderType::object(catalog);
        let mut hanging = Box::pin(kind.create(provider, r#"{"name":"a","faults":["create hang"]}"#));
        while !site.folder.log().contains(&"begin create a".into()) {
            assert!(futures::poll!(&mut hanging).is_pending());
            std::thread::yield_now();
        }
        succeeded(kind.create(provider, r#"{"name":"b"}"#).await);
        provider.stop().await;
        assert_eq!(summaries(&hanging.await.problems), ["Stopped"]);
        assert_eq!(site.folder.objects(), ["b-1"]);
    });
}
