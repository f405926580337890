use oxisol_value::{Marks, Type, Value, conformance_errors, convert, unify};

use crate::{plain, show, ty, typed};

#[test]
fn converts() {
    for (given, wanted, expected) in [
        ("1.50", "'string'", "'1.5' string"),
        ("'1'", "'bool'", "true bool"),
        ("'1e2'", "'number'", "100 number"),
        ("[]", "['list','dynamic']", "[] list(any)"),
        ("[1,'a',true,null]", "['list','dynamic']", "['1','a','true',null] list(string)"),
        ("[[1],[]]", "['list','dynamic']", "[[1],[]] list(list(number))"),
        ("[{'a':1},{'b':'x'}]", "['list','dynamic']", "[{'a':'1'},{'b':'x'}] list(map(string))"),
        (
            "[{'a':1},{'a':'x'}]",
            "['list',['object',{'a':'dynamic'}]]",
            "[{'a':'1'},{'a':'x'}] list(object({a = string}))",
        ),
        ("{'a':[1],'b':null}", "['map','dynamic']", "{'a':[1],'b':null} map(tuple([number]))"),
        (
            "{'a':1,'z':2}",
            "['object',{'a':'string','b':'bool'},['b']]",
            "{'a':'1','b':null} object({a = string, b = bool})",
        ),
        ("{}", "['map',['object',{'b':'bool'},['b']]]", "{} map(object({b = bool}))"),
        ("null", "['object',{'b':'bool'},['b']]", "null object({b = bool})"),
    ] {
        let value = typed(given, wanted);
        assert_eq!(format!("{} {}", show(&value), value.ty()), expected);
    }
}

#[test]
fn errors_name_the_part_at_fault() {
    for (given, wanted, expected) in [
        (plain("true"), "'number'", "expected number, found bool"),
        (
            plain("[1,true]"),
            "['list','dynamic']",
            "the elements have no type in common, which a list of any type needs",
        ),
        (plain("[1]"), "['tuple',[]]", "expected a tuple of length 0, found one of length 1"),
        (typed("[1]", "['list','number']"), "['tuple',['number']]", "expected tuple, found list of number"),
        (plain("[{'a':[]}]"), "['list',['object',{'a':'string'}]]", "at [0].a: expected string, found tuple"),
        (
            plain("{'nmae':1}"),
            "['object',{'name':'string'}]",
            r#"the required attribute "name" is missing; did you mean it where you wrote "nmae"?"#,
        ),
        (
            typed("[]", "['list','bool']"),
            "['list','number']",
            "expected list(number), and this list of bool cannot convert to that",
        ),
    ] {
        assert_eq!(convert(&given, &ty(wanted)).unwrap_err().to_string(), expected);
    }
}

#[test]
fn errors_hide_the_keys_of_marked_values() {
    let value = plain("{'token':{'nmae':1}}").with_marks(Marks::SENSITIVE);
    let error = convert(&value, &ty("['map',['object',{'name':'string'}]]")).unwrap_err();
    assert_eq!(error.to_string(), r#"at [...]: the required attribute "name" is missing"#);
}

#[test]
fn keeps_marks_where_they_were() {
    let value = Value::tuple(vec![Value::from(1).with_marks(Marks::SENSITIVE), 2.into()]);
    assert_eq!(format!("{:?}", convert(&value, &Type::list(Type::String)).unwrap()), r#"list[(sensitive), "2"]"#);
    assert_eq!(format!("{:?}", convert(&value, &Type::set(Type::String)).unwrap()), "(sensitive)");
}

#[test]
fn unknowns_keep_what_is_certain() {
    let pair = Value::unknown(ty("['tuple',['number','string']]")).not_null();
    let list = convert(&pair, &Type::list(Type::Dynamic)).unwrap();
    assert_eq!(format!("{list:?}"), "list[unknown(string), unknown(string)]");
    let range = convert(&pair, &Type::set(Type::String)).unwrap().range();
    assert_eq!((range.not_null, range.min_length, range.max_length), (true, 1, Some(2)));
    let set = convert(&list, &Type::set(Type::String)).unwrap();
    assert_eq!(convert(&set, &Type::list(Type::Dynamic)), Ok(Value::unknown(Type::list(Type::String))));
}

#[test]
fn shares_what_already_fits() {
    let value = Value::object([("a", typed("[1]", "['list','number']"))]);
    let converted = convert(&value, &ty("['object',{'a':['list','dynamic']}]")).unwrap();
    assert!(std::ptr::eq(value.children(), converted.children()));
}

#[test]
fn unifies() {
    for (types, expected) in [
        ("'number','string','bool'", "string"),
        ("'number','bool'", "none"),
        ("'dynamic','number'", "number"),
        ("'dynamic',['list','number']", "any"),
        ("['set','number'],['list','number']", "list(number)"),
        ("['tuple',['string']],['list','number']", "list(string)"),
        ("['tuple',[]],['set','number']", "set(number)"),
        ("['object',{}],['map','number']", "map(number)"),
        ("['object',{'a':'number'}],['object',{'a':'string'}]", "object({a = string})"),
        ("['object',{'a':'number'}],['object',{'b':'bool'}]", "none"),
        ("['object',{}],['tuple',[]]", "none"),
    ] {
        let Type::Tuple(types) = ty(&format!("['tuple',[{types}]]")) else { unreachable!() };
        assert_eq!(unify(types.iter()).map_or("none".into(), |ty| ty.to_string()), expected, "{types:?}");
    }
}

#[test]
fn lists_each_failure_to_conform() {
    let errors =
        conformance_errors(plain("{'a':[1],'b':1}").ty(), &ty("['object',{'a':['tuple',['bool']],'c':'bool'}]"));
    assert_eq!(
        errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            r#"the attribute "b" is not expected here"#,
            "at .a[0]: expected bool, found number",
            r#"the required attribute "c" is missing"#
        ]
    );
}
