//! The files in `answers` hold `expression => answer`, as Terraform's console gave it, on one line.
//! `local.s` is an unknown string, `local.d` an unknown of unknown type and `var.e` an ephemeral string.

mod files;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use oxisol_context::Context;
use oxisol_syntax::{Sources, parse_expression};
use oxisol_value::{Marks, Type, Value};

use super::{Environment, FunctionError, Parameter, Signature, all, lookup};
use crate::{Binding, ConstantScope, Runtime, evaluate_for_console};

const PLANNED_AT: &str = "2031-05-06T07:08:09Z";

fn runtime(environment: Environment) -> Runtime {
    Runtime::new(&Context::new("/"), environment, Arc::new(Sources::new()))
}

fn applying() -> Runtime {
    runtime(Environment::for_apply(PLANNED_AT, BTreeMap::new()))
}

/// The console's text on one line, or the detail of the error.
fn answer(runtime: &Runtime, expression: &str) -> Result<String, String> {
    let locals = Value::object([("s", Value::unknown(Type::String)), ("d", Value::dynamic())]);
    let variables = Value::object([("e", Value::from("eph").with_marks(Marks::EPHEMERAL))]);
    let scope = Binding { parent: &ConstantScope::with_functions(runtime), name: "local", value: locals };
    let scope = Binding { parent: &scope, name: "var", value: variables };
    let parsed = parse_expression(&runtime.sources.insert("test", expression)).expect(expression);
    let text = evaluate_for_console(&parsed, &scope).map_err(|error| error.detail.to_string())?;
    Ok(text.split('\n').map(str::trim_start).join(" "))
}

fn check(runtime: &Runtime, table: &str) {
    let rows = table.lines().map(str::trim_start).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut wrong = Vec::new();
    for row in rows {
        let (expression, expected) = row.split_once(" => ").expect(row);
        let found = answer(runtime, expression);
        if found.as_deref().unwrap_or("error") != expected {
            wrong.push(format!("{row}\n  but found {found:?}"));
        }
    }
    let wrong = wrong.join("\n");
    assert!(wrong.is_empty(), "{wrong}");
}

macro_rules! recorded {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(&applying(), include_str!(concat!("answers/", stringify!($name), ".txt")));
        }
    )*};
}
recorded!(assumptions collections differences encodings marks network newer numbers);
recorded!(opentofu patterns strings time unknowns yaml);

#[test]
fn an_opentofu_project_gets_opentofus_answer_where_the_two_disagree() {
    let mut opentofu = applying();
    opentofu.follows_opentofu = true;
    for (expression, in_terraform, in_opentofu) in [
        ("log(0,2)", "error", "-Inf"),
        ("pow(10,400)", "error", "+Inf"),
        ("pow(-8,0.5)", "error", "error"),
        ("{a=sensitive(1)}==null", "(sensitive value)", "false"),
        ("null!=[sensitive(1)]", "(sensitive value)", "true"),
        ("sensitive({a=1})==null", "(sensitive value)", "(sensitive value)"),
        ("{a=1}==sensitive(null)", "(sensitive value)", "(sensitive value)"),
        ("{a=sensitive(1)}=={a=null}", "(sensitive value)", "(sensitive value)"),
        (r#"length("क्षि")"#, "2", "1"),
        (r#"substr("क्षिa",1,1)"#, r#""षि""#, r#""a""#),
        (r#"format("%2s","क्षि")"#, r#""क्षि""#, r#"" क्षि""#),
        (
            r#"base64gzip("a")"#,
            r#""H4sIAAAAAAAA/0oEAAAA//8BAAD//0O+t+gBAAAA""#,
            r#""H4sIAAAAAAAA/0oEAAAA//8BAAD//0O+t+gBAAAA""#,
        ),
    ] {
        check(&applying(), &format!("{expression} => {in_terraform}"));
        check(&opentofu, &format!("{expression} => {in_opentofu}"));
    }
}

#[test]
fn names_are_distinct() {
    assert_eq!(all().map(|function| function.name()).duplicates().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn impure_functions_wait_for_apply() {
    let impure =
        r#"[timestamp(), uuid(), bcrypt("x")] => [ (known after apply), (known after apply), (known after apply), ]"#;
    let validating = runtime(Environment::for_validate());
    let planning = runtime(Environment::for_plan(PLANNED_AT));
    check(&validating, impure);
    check(&validating, "plantimestamp() => (known after apply)");
    check(&planning, impure);
    for runtime in [planning, applying()] {
        check(&runtime, &format!("plantimestamp() => {PLANNED_AT:?}"));
    }
}

#[test]
fn absurd_results_are_refused_even_inside_try() {
    let aliases = (1..12).map(|n| format!("a{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9))).join("\\n");
    for expression in [
        "setproduct(range(999), range(999), range(999))",
        r#"format("%88888888888d", 1)"#,
        r#"format("%.99999999999999999999999f", 1)"#,
        r#"indent(4000000000, "a\nb")"#,
        r#"replace(format("%20000s", ""), " ", format("%20000s", ""))"#,
        r#"join(format("%999999s", ""), range(999))"#,
        r#"parseint(format("%0200000d", 1), 10)"#,
        r#"yamldecode(replace(format("%9000s", ""), " ", "["))"#,
        &format!(r#"yamldecode("a0: &a0 x\n{aliases}")"#),
    ] {
        let error = answer(&applying(), &format!("try({expression}, 0)")).unwrap_err();
        assert!(error.contains("limit"), "{expression}: {error}");
    }
}

#[test]
fn try_does_not_hide_what_only_our_limits_refuse() {
    for call in
        [r#"tonumber("1e999999")"#, r#"jsondecode("[1e999999]")"#, &format!("jsondecode({:?})", "[".repeat(600))]
    {
        assert!(answer(&applying(), &format!("try({call}, 0)")).is_err(), "{call}");
    }
}

#[test]
fn errors_quote_arguments_unless_they_are_marked() {
    for call in [
        "cidrhost(@, 1)",
        "file(@)",
        r#"formatdate("YYYY", @)"#,
        "lookup({}, @)",
        "parseint(@, 10)",
        r#"csvdecode("${@},${@}")"#,
        "jsonencode({ (@) = 1 / 0 })",
        r#"format("%v", { (@) = 1 / 0 })"#,
    ] {
        let error = |argument| answer(&applying(), &call.replace('@', argument)).unwrap_err();
        assert!(error(r#""hush""#).contains("hush"), "{call}");
        assert!(!error(r#"sensitive("hush")"#).contains("hush"), "{call}");
    }
}

#[test]
fn errors_name_the_argument_at_fault() {
    let fault = |arguments| lookup("substr").unwrap().call(arguments, &applying()).unwrap_err().argument;
    assert_eq!(fault(vec!["a".into()]), None);
    assert_eq!(fault(vec!["a".into(), "x".into(), 1.into()]), Some(1));
    assert_eq!(fault(vec!["a".into(), 0.into(), Value::NULL]), Some(2));
    assert_eq!(fault(vec!["a".into(), 0.into(), 1.into(), 2.into()]), Some(3));
}

#[test]
fn a_provider_function_sees_only_what_its_parameters_accept() {
    let signature = Signature {
        parameters: &[Parameter::of_provider("text", &Type::String, false, false)],
        variadic: Some(Parameter::of_provider("rest", &Type::Dynamic, true, true)),
        return_type: &Type::Number,
    };
    let call = |arguments| signature.call(arguments, |seen| Ok(Value::tuple(seen)));
    let secret = |value: Value| value.with_marks(Marks::SENSITIVE);
    assert_eq!(
        call(vec![secret(1.into()), Value::NULL, Value::dynamic()]),
        Ok(secret(Value::tuple(vec!["1".into(), Value::NULL, Value::dynamic()])))
    );
    assert_eq!(call(vec![secret(Value::dynamic())]), Ok(secret(Value::unknown(Type::Number))));
    assert_eq!(call(vec![Value::NULL]), Err(FunctionError::mismatch(0, "it must not be null")));
}

#[test]
fn a_csv_whose_lines_end_in_a_carriage_return_is_refused() {
    for text in [r"a\r1\r2\r", r"a,b\r1,2", r"a,b\r1,1\r1,1\n", r"a,b\r,2", r#"\"a\",\"b\"\r\"1\",\"2\""#] {
        let error = answer(&applying(), &format!("csvdecode(\"{text}\")")).unwrap_err();
        assert!(error.contains("carriage return alone"), "{text}: {error}");
    }
    let table = r#"
        length(csvdecode("a,b\r")) => 0
        length(csvdecode("\"a\rb\"\n1")) => 1
        length(csvdecode("a,b\r\r\n1,2\r\r\n")) => 1"#;
    check(&applying(), table);
}
