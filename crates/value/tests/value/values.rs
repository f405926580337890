use oxisol_value::{Bound, Marks, Path, Type, Value, go_quote};

use crate::{plain, show, ty, typed};

fn secret(value: impl Into<Value>) -> Value {
    value.into().with_marks(Marks::SENSITIVE)
}

#[test]
fn normalises_strings_and_names() {
    let object = Value::object([("e\u{301}", Value::NULL), ("z", true.into()), ("é", "e\u{301}".into())]);
    assert_eq!(show(&object), "{'z':true,'é':'é'}");
}

#[test]
fn quotes_like_go() {
    assert_eq!(go_quote("a\"\\\n\x01\x7fé\u{a0}😀\u{e0001}"), r#""a\"\\\n\x01\x7fé\u00a0😀\U000e0001""#);
}

#[test]
fn orders_sets() {
    for (given, expected) in [
        ("['b',null,'a','B','a']", "['B','a','b',null]"),
        ("[10,9,1.0,1]", "[1,9,10]"),
        ("[true,false]", "[false,true]"),
        ("[{'a':9},{'a':10},{'a':null},{'a':9}]", "[{'a':10},{'a':9},{'a':null}]"),
        ("[['a'],['a b']]", "[['a b'],['a']]"),
        ("[[123456789012],[123456789011],[123456789012]]", "[[123456789012],[123456789011]]"),
    ] {
        assert_eq!(show(&typed(given, "['set','dynamic']")), expected);
    }
}

#[test]
fn sets_keep_unknowns_apart_and_hoist_marks() {
    let unknown = Value::unknown(Type::String);
    let set = Value::set(Type::String, vec![unknown.clone(), secret("a"), unknown, "a".into()]);
    assert_eq!(set.marks(), Marks::SENSITIVE);
    assert_eq!(format!("{:?}", set.unmarked()), r#"set["a", unknown(string), unknown(string)]"#);
    let length = set.length().range();
    assert_eq!((length.lower, length.upper), (Some(Bound::inclusive(1)), Some(Bound::inclusive(3))));
    assert_eq!(show(&set.unknown_as_null()), "['a',null]");
}

#[test]
fn marks_move_between_values_and_paths() {
    let map = Value::map(Type::String, [("k", secret("hidden")), ("l", "shown".into())]);
    let value = Value::object([("a", Value::tuple(vec![map])), ("b", secret(1))]);
    assert_eq!(format!("{value:?}"), r#"{"a": [map{"k": (sensitive), "l": "shown"}], "b": (sensitive)}"#);
    let mut paths = value.marked_paths(Marks::SENSITIVE);
    assert_eq!(format!("{paths:?}"), r#"[.a[0]["k"], .b]"#);
    let bare = value.unmarked_deep();
    assert!(bare.deep_marks().is_empty() && bare != value && bare.eq_unmarked(&value));
    paths.push(Path::new().attribute("missing").index(3));
    assert_eq!(bare.with_marks_at(&paths, Marks::SENSITIVE), value);
    assert_eq!(value.equals(&bare), secret(true));
}

#[test]
fn replaces_parts() {
    let value = plain("{'a':[1,2]}");
    let path = Path::new().attribute("a").index(1);
    assert_eq!(value.with_value_at(&path, "x".into()), Some(plain("{'a':[1,'x']}")));
    assert_eq!(value.with_value_at(&path.index(0), "x".into()), None);
}

#[test]
fn equality_with_unknowns() {
    let string = || Value::unknown(Type::String);
    let positive = Value::unknown(Type::Number).with_number_range(Some(Bound::inclusive(1)), None);
    let set = |value: Value| Value::set(value.ty().clone(), vec![value]);
    let pair = |first: Value, second: i64| Value::object([("a", first), ("b", second.into())]);
    for (left, right, expected) in [
        (Value::NULL, Value::null(Type::String), Some(true)),
        (plain("[]"), typed("[]", "['list','string']"), Some(false)),
        (string(), Value::NULL, None),
        (string().not_null(), Value::NULL, Some(false)),
        (string(), 1.into(), Some(false)),
        (Value::dynamic(), 1.into(), None),
        (string().with_prefix("ami-"), "vpc-1".into(), Some(false)),
        (string().with_prefix("ami-"), "ami-1".into(), None),
        (positive.clone(), 0.into(), Some(false)),
        (positive, 1.into(), None),
        (Value::tuple(vec![Value::dynamic()]), plain("[1,2]"), Some(false)),
        (pair(string(), 1), pair("x".into(), 1), None),
        (pair(string(), 1), pair("x".into(), 2), Some(false)),
        (set(string()), set("x".into()), None),
        (set(pair(string(), 1)), set(pair("x".into(), 1)), Some(false)),
    ] {
        assert_eq!(left.known_equals(&right), expected, "{left:?} == {right:?}");
        assert_eq!(right.known_equals(&left), expected, "{right:?} == {left:?}");
    }
}

#[test]
fn refinements_narrow_and_collapse() {
    let prefix = |text| Value::unknown(Type::String).with_prefix(text).range().prefix.unwrap_or_default();
    assert_eq!([prefix("abc"), prefix("ab-"), prefix("a")], ["ab", "ab-", ""]);
    assert_eq!(Value::dynamic().not_null(), Value::dynamic());
    let two = Some(Bound::inclusive(2));
    let number = Value::unknown(Type::Number).with_number_range(two.clone(), two);
    assert!(!number.is_known());
    assert_eq!(number.not_null(), 2.into());
    let sized = |text, length| Value::unknown(ty(text)).not_null().with_length_range(length, Some(length));
    assert_eq!(format!("{:?}", sized("['list','bool']", 2)), "list[unknown(bool), unknown(bool)]");
    assert_eq!(format!("{:?}", sized("['map','bool']", 0)), "map{}");
    assert_eq!(sized("['set','bool']", 2).length(), 2.into());
    assert!(!sized("['set','bool']", 2).is_known() && !sized("['list','bool']", usize::MAX).is_known());
}

#[test]
fn a_set_of_elements_with_one_sort_key_is_built_in_linear_time() {
    // Sort keys keep only ten digits of a number.
    let rows = (0..20_000).map(|step| Value::tuple(vec![(1_700_000_000_000_000_i64 + step / 2).into()]));
    assert_eq!(Value::set(Type::tuple([Type::Number]), rows.collect()).len(), 10_000);
}
