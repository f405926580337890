use oxisol_model::*;
use oxisol_value::{Bound, Marks, Number, Type, Value};

use super::*;

fn address(text: &str) -> InstanceAddress {
    Target::parse(text).unwrap().into_instance().unwrap()
}

fn state(lineage: &str, serial: u64) -> State {
    let sample = Bytes::from_static(include_bytes!("../state_file/sample.tfstate"));
    State { lineage: lineage.into(), serial, ..state_file::decode(&sample, "the sample").unwrap() }
}

fn decode(bytes: &[u8]) -> Result<Option<SavedPlan>> {
    SavedPlan::decode(&Bytes::copy_from_slice(bytes), "the file")
}

fn sample() -> SavedPlan {
    let shared = Value::list(Type::String, vec!["a".into(), Value::from("b").with_marks(Marks::SENSITIVE)]);
    let value = Value::object([
        ("third", Number::from(1).divide(&Number::from(3)).unwrap().into()),
        ("numbers", Value::tuple(vec![(-7).into(), Number::INFINITY.into(), Number::NEGATIVE_INFINITY.into()])),
        ("prefixed", Value::unknown(Type::String).not_null().with_prefix("arn:")),
        ("ranged", Value::unknown(Type::Number).with_number_range(Some(Bound::inclusive(1)), None)),
        ("anything", Value::unknown(Type::Dynamic).with_marks(Marks::SENSITIVE)),
        ("null", Value::null(Type::map(Type::tuple([Type::Bool, Type::object([("a", Type::Dynamic)])])))),
        ("empty", Value::tuple(vec![Value::list(Type::Bool, vec![]), Value::set(Type::Number, vec![])])),
        ("map", Value::map(Type::Bool, [("k", true.into())])),
        ("secret", shared.clone().with_marks(Marks::SENSITIVE)),
        ("shared", shared),
    ]);
    let change = ResourceChange {
        address: address(r#"module.m["k"].t.a[1]"#),
        deposed: Some("0000000a".into()),
        provider: ProviderAddress { module: ModulePath::default(), source: ProviderSource::BUILT_IN, alias: None }
            .into(),
        provider_key: InstanceKey::None,
        action: Action::CreateThenDelete,
        reason: Some(Reason::ReplaceByRequest),
        before: Storable::null(value.ty().clone()),
        after: Storable::new(value).unwrap(),
        before_identity: None,
        after_identity: Some(Value::empty_object()),
        replace_paths: vec![oxisol_value::Path::new().attribute("map").index("k")],
        private: Bytes::from_static(b"private"),
        moved_from: Some(Box::new(address("t.b"))),
        import: None,
    };
    let prior_state = state("ours", 3);
    SavedPlan {
        plan: Plan { changes: vec![change; 2], prior_state, complete: true, ..Plan::default() },
        configuration: Bytes::from_static(b"files"),
        backend: SavedBackend { kind: "local".into(), config: Value::object([("path", "state".into())]) },
        workspace: "blue".into(),
        providers: vec![LockedProvider { source: ProviderSource::BUILT_IN, version: "1.0.0".into(), hashes: vec![] }],
        dialect: Dialect::OpenTofu,
    }
}

#[test]
fn a_plan_comes_back_as_it_was_saved() {
    let saved = sample();
    let read = decode(&saved.encode().unwrap()).unwrap().unwrap();
    assert_eq!(format!("{:?}", read.plan.changes), format!("{:?}", saved.plan.changes));
    let after = &read.plan.changes[1].after;
    let expected = &saved.plan.changes[1].after;
    assert_eq!(after, expected);
    assert_eq!(after.marked_paths(Marks::SENSITIVE), expected.marked_paths(Marks::SENSITIVE));
    assert_eq!(after.get("prefixed").unwrap().refinements(), expected.get("prefixed").unwrap().refinements());
    assert_eq!(after.children().as_ptr(), read.plan.changes[0].after.children().as_ptr());
    assert!(state_file::same_content(&read.plan.prior_state, &saved.plan.prior_state));
    assert_eq!((read.backend, read.providers, read.dialect), (saved.backend, saved.providers, saved.dialect));
}

#[test]
fn only_a_plan_that_records_secrets_takes_the_third_version() {
    for (secrets, version) in [(None, 1), (Some(Vec::new()), 3), (Some(vec!["correct-horse".into()]), 3)] {
        let mut saved = sample();
        saved.plan.secrets = secrets;
        let bytes = saved.encode().unwrap();
        assert!(bytes.starts_with(header(version).as_bytes()));
        assert_eq!(decode(&bytes).unwrap().unwrap().plan.secrets, saved.plan.secrets);
    }
}

#[test]
fn other_files_are_told_apart() {
    assert!(decode(b"{\"version\": 4}").unwrap().is_none());
    let good = sample().encode().unwrap();
    for (bytes, cause) in [
        (&good[..good.len() - 9], "damaged or cut short"),
        (b"oxisol plan 1\n", "damaged or cut short"),
        (b"oxisol plan 12\n", "another plan format"),
        (b"PK\x03\x04", "Terraform and OpenTofu"),
    ] {
        let error = decode(bytes).err().unwrap();
        assert!(error.detail.contains(cause), "{error}");
    }
}

#[test]
fn a_plan_is_fresh_only_for_the_state_that_it_was_made_from() {
    let mut saved = sample();
    assert!(saved.check_fresh(&state("ours", 3)).is_ok());
    assert!(saved.check_fresh(&state("ours", 4)).is_err() && saved.check_fresh(&state("theirs", 3)).is_err());
    saved.plan.prior_state = State::default();
    assert!(saved.check_fresh(&State::default()).is_ok() && saved.check_fresh(&state("theirs", 0)).is_err());
}
