use oxisol_value::{Marks, Number, Type, Value, can_convert, convert, json, msgpack, unify};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn types(with_dynamic: bool) -> impl Strategy<Value = Type> {
    let leaves = [Type::Bool, Type::Number, Type::String, if with_dynamic { Type::Dynamic } else { Type::String }];
    prop::sample::select(leaves.to_vec()).prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            inner.clone().prop_map(Type::list),
            inner.clone().prop_map(Type::set),
            inner.clone().prop_map(Type::map),
            vec(inner.clone(), 0..3).prop_map(Type::tuple),
            vec(("[ab]", inner, any::<bool>()), 0..3).prop_map(move |attributes| {
                let ty = Type::object_with_optional(attributes);
                if with_dynamic { ty } else { ty.without_optional() }
            }),
        ]
    })
}

fn values_of(ty: Type, with_unknowns: bool) -> BoxedStrategy<Value> {
    let inner = |ty: &Type| values_of(ty.clone(), with_unknowns);
    let known = match ty.clone() {
        Type::Dynamic => Just(Value::NULL).boxed(),
        Type::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Type::Number => {
            "-?[1-9][0-9]{0,22}(\\.[0-9]{1,3})?".prop_map(|text| Number::parse(&text).unwrap().into()).boxed()
        }
        Type::String => vec(any::<char>(), 0..4).prop_map(|text| String::from_iter(text).into()).boxed(),
        Type::List(of) => vec(inner(&of), 0..3).prop_map(move |values| Value::list((*of).clone(), values)).boxed(),
        Type::Set(of) => vec(inner(&of), 0..3).prop_map(move |values| Value::set((*of).clone(), values)).boxed(),
        Type::Map(of) => {
            btree_map("[abé]", inner(&of), 0..3).prop_map(move |map| Value::map((*of).clone(), map)).boxed()
        }
        Type::Tuple(types) => Vec::from_iter(types.iter().map(inner)).prop_map(Value::tuple).boxed(),
        Type::Object(object) => Vec::from_iter(object.types().iter().map(inner))
            .prop_map(move |values| Value::object_from_names(object.names().clone(), values))
            .boxed(),
    };
    let absent = if with_unknowns { Value::unknown(ty.clone()).not_null() } else { Value::null(ty.clone()) };
    prop_oneof![8 => known, 1 => Just(Value::null(ty)), 1 => Just(absent)].boxed()
}

fn values(with_unknowns: bool) -> impl Strategy<Value = Value> {
    types(false).prop_flat_map(move |ty| values_of(ty, with_unknowns))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 512, ..Default::default() })]

    #[test]
    fn values_survive_json(value in values(false)) {
        for constraint in [value.ty(), &Type::Dynamic] {
            let text = json::encode(&value, constraint)?;
            serde_json::from_str::<serde_json::Value>(&text)?;
            prop_assert_eq!(&json::decode(text, constraint)?, &value);
        }
    }

    #[test]
    fn json_that_is_cut_off_is_over_its_limit(value in values(false), limit in 0..40_usize) {
        let whole = json::encode_plain(&value)?;
        let start = json::encode_plain_start(&value, limit)?;
        prop_assert!(start == whole || start.len() > limit && start.len() < whole.len());
    }

    #[test]
    fn skipping_accepts_exactly_json(
        value in values(false),
        at in any::<prop::sample::Index>(),
        put in r#"[\[\]{},:"\\ \n\t\x00a-fntu0-9.+é-]{0,2}"#,
        cut in 0..2_usize,
    ) {
        let document: serde_json::Value = serde_json::from_str(&json::encode(&value, &Type::Dynamic)?)?;
        let mut characters: Vec<char> = serde_json::to_string_pretty(&document)?.chars().collect();
        let at = at.index(characters.len());
        characters.splice(at..at + cut, put.chars());
        let text = String::from_iter(characters);
        let expected = serde_json::from_str::<&serde_json::value::RawValue>(&text).ok().map(|raw| raw.get());
        prop_assert_eq!(json::Reader::new(&text).document(json::Reader::skip_value).ok(), expected);
    }

    #[test]
    fn values_survive_msgpack(value in values(true)) {
        for constraint in [value.ty(), &Type::Dynamic] {
            let bytes = msgpack::encode(&value, constraint)?;
            prop_assert_eq!(&msgpack::decode(&bytes, constraint)?, &value);
            prop_assert!(msgpack::decode(&bytes[..bytes.len() - 1], constraint).is_err());
        }
    }

    #[test]
    fn types_survive_json(ty in types(true)) {
        prop_assert_eq!(json::decode_type(json::encode_type(&ty))?, ty);
    }

    #[test]
    fn damaged_msgpack_conforms_or_is_refused(value in values(true), at: prop::sample::Index, byte: u8) {
        let mut bytes = msgpack::encode(&value, value.ty())?;
        *at.get_mut(&mut bytes) = byte;
        prop_assert!(msgpack::decode(&bytes, value.ty()).ok().is_none_or(|decoded| decoded.ty() == value.ty()));
    }

    #[test]
    fn conversion_conforms_and_is_idempotent(value in values(true), constraints in vec(types(true), 16)) {
        let value = value.with_marks(Marks::SENSITIVE);
        for wanted in constraints {
            if let Ok(converted) = convert(&value, &wanted) {
                prop_assert!(can_convert(value.ty(), &wanted));
                prop_assert!(converted.ty().conforms_to(&wanted) && !converted.ty().has_optional());
                prop_assert_eq!(converted.marks(), Marks::SENSITIVE);
                prop_assert_eq!(convert(&converted, &wanted)?.unmarked(), converted.unmarked());
            }
        }
    }

    #[test]
    fn every_type_converts_to_the_unified_one(left in types(false), others in vec(types(false), 16)) {
        for right in others {
            if let Some(common) = unify([&left, &right]) {
                prop_assert!(can_convert(&left, &common) && can_convert(&right, &common));
            }
        }
    }

    #[test]
    fn a_value_never_differs_from_itself(value in values(false)) {
        let copy = value.with_children(value.children().to_vec());
        prop_assert_eq!(value.known_equals(&copy), Some(true));
    }

    #[test]
    fn floats_agree_with_the_hardware(left in -1e12f64..1e12, right in 1e-6f64..1e6, float in prop::num::f64::ANY) {
        let [a, b] = [left, right].map(|value| Number::from_f64(value).unwrap());
        prop_assert_eq!(a.add(&b)?.to_f64(), left + right);
        prop_assert_eq!(a.divide(&b)?.to_f64(), left / right);
        prop_assert_eq!(Number::parse(&a.to_string())?.to_f64(), left);
        prop_assert_eq!(Number::from_f64(float).map(|number| number.to_f64()), Some(float).filter(|float| !float.is_nan()));
    }
}
