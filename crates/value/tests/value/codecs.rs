use oxisol_value::{Bound, MAX_DEPTH, Marks, Number, Type, Value, json, msgpack};

use crate::{plain, show, ty, typed};

#[test]
fn json_escapes_like_go() {
    let value = Value::from("<a&b>\u{2028}€\"\\\n\x08\x01\x7f");
    assert_eq!(json::encode_plain(&value).unwrap(), "\"\\u003ca\\u0026b\\u003e\\u2028€\\\"\\\\\\n\\b\\u0001\x7f\"");
    assert_eq!(json::decode_plain(r#""\ud83d\ude00 \ud83d\u0041 \/""#), Ok("😀 \u{fffd}A /".into()));
}

#[test]
fn plain_json_keeps_numbers_exact() {
    assert_eq!(
        show(&plain(" [12345678901234567890.5, 1e2, {'a':1,'a':2}]\r\n")),
        "[12345678901234567890.5,100,{'a':2}]"
    );
}

#[test]
fn refuses_malformed_json() {
    for text in
        ["", "01", "1.", "-", "+1", "[1,]", "{\"a\"}", "{a:1}", "\"\n\"", "\"\\x\"", "\"\\u12", "nul", "1 2", "é"]
    {
        assert!(json::decode_plain(text).unwrap_err().message.starts_with("invalid JSON"), "{text}");
    }
    assert!(json::decode_plain(r#"{"a":1,"a":"x"}"#).is_err());
    assert_eq!(
        json::decode_plain("[1,\n é]").unwrap_err().message,
        "invalid JSON: expected a value at line 2, column 2"
    );
}

#[test]
fn json_wraps_values_of_open_type() {
    let constraint = ty("['object',{'a':'dynamic','b':'dynamic'}]");
    let value = plain("{'a':[1],'b':null}");
    let text = r#"{"a":{"value":[1],"type":["tuple",["number"]]},"b":null}"#;
    assert_eq!(json::encode(&value, &constraint).unwrap(), text);
    assert_eq!(json::decode(text, &constraint), Ok(value));
    assert_eq!(json::decode(r#"{"type":["tuple",null],"value":[]}"#, &Type::Dynamic), Ok(plain("[]")));
}

#[test]
fn typed_json_tolerates_older_states() {
    let constraint = ty("['object',{'a':'string','b':'number','c':'bool'}]");
    assert_eq!(show(&json::decode(r#"{"b":"2","a":1.0}"#, &constraint).unwrap()), "{'a':'1.0','b':2,'c':null}");
    let extra = r#"{"old":[{}],"c":"true"}"#;
    assert_eq!(json::decode(extra, &constraint).unwrap_err().message, r#"the attribute "old" is not expected here"#);
    assert_eq!(show(&json::decode_ignoring_extra(extra, &constraint).unwrap()), "{'a':null,'b':null,'c':true}");
}

#[test]
fn encoders_convert_what_does_not_conform() {
    let value = plain("['b',1]");
    let constraint = Type::set(Type::String);
    assert_eq!(json::encode(&value, &constraint).unwrap(), r#"["1","b"]"#);
    assert_eq!(msgpack::encode(&value, &constraint).unwrap(), b"\x92\xa11\xa1b");
}

#[test]
fn json_refuses_unknowns_without_showing_secret_keys() {
    let secret = Value::object([("token", Value::dynamic())]).with_marks(Marks::SENSITIVE);
    let error = json::encode_plain(&Value::object([("a", secret)])).unwrap_err();
    assert_eq!(error.to_string(), "at .a: JSON cannot hold a value that is not known yet");
    assert!(json::encode_plain(&Number::INFINITY.into()).is_err());
}

#[test]
fn msgpack_matches_the_wire_format() {
    let unknown = Value::unknown;
    let cases: [(Value, &[u8]); 11] = [
        (200.into(), b"\xcc\xc8"),
        ((-200).into(), b"\xd1\xff\x38"),
        (plain("0.5"), b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        (plain("0.1"), b"\xa30.1"),
        (plain("1e19"), b"\xb410000000000000000000"),
        (Number::INFINITY.into(), b"\xcb\x7f\xf0\0\0\0\0\0\0"),
        (typed("{'k':null}", "['map','bool']"), b"\x81\xa1k\xc0"),
        (unknown(Type::String), b"\xd4\0\0"),
        (unknown(Type::String).not_null().with_prefix("a-"), b"\xc7\x07\x0c\x82\x01\xc2\x02\xa2a-"),
        (unknown(Type::Number).with_number_range(Some(Bound::inclusive(1)), None), b"\xc7\x05\x0c\x81\x03\x92\x01\xc3"),
        (unknown(Type::set(Type::Bool)).with_length_range(1, Some(2)), b"\xc7\x05\x0c\x82\x05\x01\x06\x02"),
    ];
    for (value, bytes) in cases {
        assert_eq!(msgpack::encode(&value, value.ty()).unwrap(), bytes, "{value:?}");
        assert_eq!(msgpack::decode(bytes, value.ty()), Ok(value));
    }
    assert_eq!(msgpack::encode(&true.into(), &Type::Dynamic).unwrap(), b"\x92\xc4\x06\"bool\"\xc3");
}

#[test]
fn msgpack_skips_refinements_from_newer_protocols() {
    let decoded = msgpack::decode(b"\xc7\x07\x0c\x82\x63\x92\x01\x02\x01\xc2", &Type::Bool);
    assert_eq!(decoded, Ok(Value::unknown(Type::Bool).not_null()));
}

#[test]
fn msgpack_shortens_long_prefixes() {
    let bytes = msgpack::encode(&Value::unknown(Type::String).with_prefix(&"é".repeat(900)), &Type::String).unwrap();
    assert_eq!(msgpack::decode(&bytes, &Type::String).unwrap().range().prefix.unwrap(), "é".repeat(126));
}

#[test]
fn msgpack_refuses_what_does_not_fit() {
    let cases: [(&[u8], &str); 4] = [
        (b"\xdd\xff\xff\xff\xff", "['list','bool']"),
        (b"\x80", "['object',{'a':'bool'}]"),
        (b"\xcb\x7f\xf8\0\0\0\0\0\0", "'number'"),
        (b"\x92\x92\xc4\x06\"bool\"\xc3\x92\xc4\x08\"number\"\x01", "['list','dynamic']"),
    ];
    for (bytes, constraint) in cases {
        assert!(msgpack::decode(bytes, &ty(constraint)).is_err(), "{constraint}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = json::decode_plain(nested(MAX_DEPTH as usize)).unwrap();
    assert_eq!(deepest.depth(), MAX_DEPTH);
    assert_eq!(json::decode(json::encode_plain(&deepest).unwrap(), deepest.ty()).as_ref(), Ok(&deepest));
    let errors = [
        json::decode_plain(nested(100_000)).unwrap_err(),
        json::decode_type("[\"list\",".repeat(100_000)).unwrap_err(),
        msgpack::decode(&b"\x92\xc4\x09\"dynamic\"".repeat(100_000), &Type::Dynamic).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.to_string(), "the value is nested more than 512 levels deep");
    }
}
