use std::sync::Arc;

use oxisol_syntax::{Diagnostic, Expr, Sources, Traversal, parse_expression};
use oxisol_value::{Type, Value};

use crate::functions::FunctionError;
use crate::*;

/// `u` is an unknown string, `b` an unknown bool, `l` an unknown list and `d` an unknown of unknown type.
struct Names(Runtime);

impl Scope for Names {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let ty = match traversal.root.as_str() {
            "u" => Type::String,
            "b" => Type::Bool,
            "l" => Type::list(Type::String),
            "d" => Type::Dynamic,
            _ => return ConstantScope::WITHOUT_FUNCTIONS.resolve(traversal),
        };
        Ok((Value::unknown(ty), 0))
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.0)
    }

    fn call_provider_function(&self, _: &str, function: &str, arguments: Vec<Value>) -> Result<Value, FunctionError> {
        let mut error = FunctionError::at(0, "refused");
        error.fatal = function == "crash";
        if function == "echo" { Ok(Value::tuple(arguments)) } else { Err(error) }
    }
}

fn names() -> Names {
    Names(Runtime::new(&oxisol_context::Context::new("/"), Environment::default(), Arc::default()))
}

/// Single quotes stand for double ones.
fn parse(text: &str) -> Expr {
    parse_expression(&Sources::new().insert("", text.replace('\'', "\""))).unwrap()
}

fn value_of(text: &str) -> Result<Value, Diagnostic> {
    evaluate(&parse(text), &names())
}

/// Each line is an expression, ` ⇒ `, and its value or the summary of its error.
fn check(table: &str) {
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (text, expected) = line.split_once(" ⇒ ").unwrap();
        let found = value_of(text).map_or_else(|error| error.summary.clone(), |value| format!("{value:?}"));
        assert_eq!(found.replace('"', "'"), expected, "{text}");
    }
}

#[test]
fn remembered_results_follow_their_inputs() {
    check(
        "
        [for n in [40, 40, 50, 40] : length(range(n))] ⇒ [40, 40, 50, 40]
        [for n in [1, 1, 2] : sum([for i in range(40) : n])] ⇒ [40, 40, 80]
        [for n in [1, sensitive(1), 1] : [for i in range(40) : n][0]] ⇒ [1, (sensitive), 1]
        [for all in [for n in [1, 2] : { a = [for i in range(40) : { b = n }] }][*].a[*].b : all[0]] ⇒ [1, 2]
        [for all in [range(40)] : [for n in [7, 7, 40, '7', 39] : contains(all, n)]] ⇒ [[true, true, false, false, true]]
        [for all in [concat(range(40), range(40))] : [for n in [7, 7, 9] : index(all, n)]] ⇒ [[7, 7, 9]]
        ",
    );
}

#[test]
fn a_large_result_is_shared_between_rounds_unless_it_is_random() {
    let scope = Names(Runtime::new(
        &oxisol_context::Context::new("/"),
        Environment::for_apply("", Default::default()),
        Arc::default(),
    ));
    let rounds = |text| evaluate(&parse(&format!("[for round in [1, 2] : {text}]")), &scope).unwrap();
    let same = rounds("[for i in range(40) : i]");
    let random = rounds("[for i in range(40) : uuid()]");
    assert!(same.children()[0].is_copy_of(&same.children()[1]));
    assert_ne!(random.children()[0], random.children()[1]);
}

#[test]
fn a_conditional_converts_a_large_branch_once() {
    let maps = ["{ for n in range(40) : 'k${n}' => { port = n } }", "{ for n in range(40) : 'k${n}' => n }"];
    let cases = [
        (maps[0], "i >= 0 ? B : {}"),
        (maps[0], "i < 0 ? {} : B"),
        (maps[0], "i >= 0 ? B : null"),
        (maps[0], "i >= 0 ? B : { 'new${i}' = { port = i } }"),
        (maps[0], "(i >= 0 ? { round = i, all = B } : { round = 0, all = {} }).all"),
        (maps[1], "i >= 0 ? B : { a = 'text' }"),
        ("tomap({ for n in range(40) : n => n })", "i >= 0 ? B : tomap({ a = 'text' })"),
        ("[for n in range(40) : n]", "i >= 0 ? B : []"),
        ("[for n in range(40) : n]", "i >= 0 ? B : [for n in range(40) : 'text']"),
        ("range(40)", "i < 0 ? ['text'] : B"),
    ];
    for (large, text) in cases {
        let names = names();
        let scope = Binding { parent: &names, name: "B", value: value_of(large).unwrap() };
        let expr = parse(text);
        let round = |i: i32| evaluate(&expr, &Binding { parent: &scope, name: "i", value: i.into() }).unwrap();
        let first = round(0);
        assert!((1..100).all(|i| round(i).is_copy_of(&first)), "{text}");
    }
}

#[test]
fn a_conditional_s_cache_changes_no_result() {
    let large = ["[for n in range(40) : n]", "[for n in range(40) : '${n}']", "{ for n in range(40) : n => n }"];
    let small = ["[]", "{}", "null", "['a']", "[true]", "{ a = 'b' }", "{ a = [] }", "l", "d"];
    let values: Vec<_> = large.iter().chain(&small).map(|text| value_of(text).unwrap()).collect();
    let marked = values.iter().map(|value| value.clone().with_marks(oxisol_value::Marks::SENSITIVE));
    let values: Vec<_> = values.iter().cloned().chain(marked).collect();
    let conditions = [true.into(), false.into(), Value::unknown(Type::Bool)];
    let expr = parse("x[0] ? x[1] : x[2]");
    let cached = names();
    for (first, second, condition) in itertools::iproduct!(&values, &values, &conditions) {
        let parts = Value::tuple(vec![condition.clone(), first.clone(), second.clone()]);
        let result = |parent: &dyn Scope| evaluate(&expr, &Binding { parent, name: "x", value: parts.clone() });
        assert_eq!(result(&cached), result(&ConstantScope::WITHOUT_FUNCTIONS), "{parts:?}");
    }
}

#[test]
fn a_missing_key_of_a_large_map_is_compared_only_with_its_neighbours() {
    let table = "{ for n in range(1000) : 'key-${n}-name' => n }";
    let detail = |key: &str| value_of(&format!("{table}['{key}']")).unwrap_err().detail.clone();
    assert!(detail("key-500-nmae").contains(r#"Did you mean "key-500-name"?"#));
    assert!(!detail("jey-500-name").contains(r#"Did you mean "key-500-name"?"#));
    assert!(detail("absent").len() < 2000);
}

#[test]
fn an_entry_of_a_large_merge_is_that_of_the_whole() {
    let large = ["B", "tomap(B)", "sensitive(B)", "merge(B, { i = i })", "null, B", "[], B", "B, (i < 11 ? {} : d)"];
    let small = ["{ k3 = i }", "tomap({ new = i })", "tomap({ k3 = 'n${i}' })", "{ new = sensitive(i), k3 = [u] }"];
    let keys = ["'k3'", "'new'", "'none'", "sensitive('k4')", "7", "u", "null"];
    let keyed = itertools::iproduct!(["M[(K)]", "try(M[(K)], 0)", "lookup(M, K)", "lookup(M, K, '9')"], keys);
    let uses = keyed.map(|(usage, key)| usage.replace('K', key));
    let uses: Vec<_> = uses.chain(["M.k3", "M['new']", "M.none", "M.new.x", "can(M.none)"].map(String::from)).collect();
    let table = value_of("{ for n in range(40) : 'k${n}' => n }").unwrap();
    for (large, small, usage) in itertools::iproduct!(large, small, &uses) {
        // Parentheses hide the call. The first rounds show that its result varies.
        let [narrow, whole] = [format!("merge({large}, {small})"), format!("(merge({large}, {small}))")].map(|merge| {
            let expr = parse(&usage.replace('M', &merge));
            let names = names();
            let scope = Binding { parent: &names, name: "B", value: table.clone() };
            let round = |i: i32| match evaluate(&expr, &Binding { parent: &scope, name: "i", value: i.into() }) {
                Ok(value) => format!("{value:?} {:?} {}", value.unmarked_deep(), value.ty()),
                Err(error) => error.detail.clone(),
            };
            (0..12).map(round).collect::<Vec<_>>()
        });
        assert_eq!(narrow, whole, "{large} {small} {usage}");
    }
}

#[test]
fn free_traversals_leave_out_loop_variables_and_bare_keys() {
    let expr = parse("[{k = a.b[c]}, [for v in v.all : '${v}${d}'], v.after]");
    let found: Vec<String> = free_traversals(&expr).iter().map(ToString::to_string).collect();
    assert_eq!(found, ["a.b", "c", "v.all", "d", "v.after"]);
}

#[test]
fn operators() {
    check(
        "
        '1.5' * 2 - -1 ⇒ 4
        0 / 0 ⇒ Operation failed
        'a' + 1 ⇒ Invalid operand
        null + 1 ⇒ Operation failed
        [!'true', '10' > '9', 1 <= 1, true == 'true', [1] != [1]] ⇒ [false, true, true, false, false]
        [d + 1, !d, d == 1, (d > 1) == null] ⇒ [unknown(number), unknown(bool), unknown(bool), false]
        [for r in [b ? 1 : 3] : [r > 0, r <= 0, r >= 1, r + 1 > 1]] ⇒ [[true, false, unknown(bool), unknown(bool)]]
        [false && [][0], [][0] && false, true || {}.a, true || null, true && null] ⇒ [false, false, true, true, false]
        [b && [][0], b || true, b && false] ⇒ [unknown(bool), true, false]
        true && [][0] ⇒ Invalid index
        [][0] || false ⇒ Invalid index
        null || false ⇒ Operation failed
        false && 'x' ⇒ Invalid operand
        false && sensitive(true) ⇒ (sensitive)
        ",
    );
}

#[test]
fn conditionals() {
    check(
        "
        [true ? 1 : 'a', true ? null : 1, true ? [] : ['a'], true ? {} : { a = 1 }] ⇒ ['1', null(number), list[], map{}]
        [true ? 1 : [][0], true ? 1 : 'a${[][0]}', true ? [] : [null.a], true ? 'a' : -{}.a] ⇒ [1, '1', list[], 'a']
        [b ? 1 : 1, b ? null : null, b ? 1 : [][0], false ? d : 1] ⇒ [1, null(any), unknown(any), 1]
        [(b ? 'x' : 'y') == null, (b ? 'x' : null) == null] ⇒ [false, unknown(bool)]
        b ? tolist([1]) : tolist([2]) ⇒ list[unknown(number)]
        [true ? 1 : sensitive(2), true ? [1] : [sensitive(2)]] ⇒ [(sensitive), [1]]
        true ? 1 : false ⇒ Inconsistent conditional result types
        null ? 1 : 2 ⇒ Null condition
        true ? 1 : nowhere ⇒ Variables not allowed
        ",
    );
}

#[test]
fn access() {
    check(
        "
        [['a', 'b']['1'], { 1 = 'x' }[1], tomap({ a = 1 }).a] ⇒ ['b', 'x', 1]
        [l[0], l[d], d.a[0], (b ? { a = 1 } : { a = 2 })['a']] ⇒ [unknown(string), unknown(any), unknown(any), unknown(number)]
        [[1][sensitive(0)], sensitive({ a = [1] }).a[0], { a = 1 }[sensitive('a')]] ⇒ [(sensitive), (sensitive), 1]
        [1][0.5] ⇒ Invalid index
        toset([1])[0] ⇒ Invalid index
        [{ a = 1 }].a ⇒ Unsupported attribute
        ['x'[*], null[*].a, toset([{ a = 1 }])[*].a] ⇒ [['x'], [], list[1]]
        [{ a = [{ b = 1 }] }, { a = [] }][*].a[*].b ⇒ [[1], []]
        [l[*], u[*], 'x${u}'[*]] ⇒ [unknown(list(string)), unknown(any), [unknown(string)]]
        l[*].a ⇒ Unsupported attribute
        tolist(null)[*] ⇒ Splat of null value
        ",
    );
}

#[test]
fn objects_and_loops() {
    check(
        "
        { b = 1, a = 2, b = 3 } ⇒ {'a': 2, 'b': 3}
        [{ (1 + 1) = 1 }, { (u) = 1 }, { (sensitive('k')) = 1 }] ⇒ [{'2': 1}, unknown(any), (sensitive)]
        { (null) = 1 } ⇒ Null value as key
        [for k, v in toset(['b', 'a']) : [for v in [v] : '${k}${v}']] ⇒ [['aa'], ['bb']]
        { for i, x in ['b', 'a', 'b'] : x => i... if i < 9 } ⇒ {'a': [1], 'b': [0, 2]}
        [[for x in l : x], [for x in [1] : x if b], [for x in [1] : u]] ⇒ [unknown(any), unknown(any), [unknown(string)]]
        [[for x in sensitive([1]) : 1], [for x in [sensitive(1)] : 1]] ⇒ [(sensitive), [1]]
        [for x in [] : x.a] ⇒ []
        [for x in [] : x if null] ⇒ Condition is null
        [for x in null : x] ⇒ Iteration over null value
        { for x in [1, '1'] : x => 1 } ⇒ Duplicate object key
        ",
    );
}

#[test]
fn templates() {
    check(
        "
        ['${1}', ' ${true}', '%{ for i, x in [7, 8] }%{ if i > 0 },%{ endif }${x}%{ endfor }'] ⇒ [1, ' true', '7,8']
        ['a-${u}' == 'b', 'a-${u}' == 'a-b', 'a-${u}' == null] ⇒ [false, unknown(bool), false]
        ['x${sensitive(1)}', '%{ for x in sensitive([1]) }a%{ endfor }'] ⇒ [(sensitive), (sensitive)]
        'x${null}' ⇒ Invalid template interpolation value
        [templatestring('$${upper(n)}', { n = 'a' }), templatestring('$${n}', { n = 1 })] ⇒ ['A', '1']
        [templatestring(u, {}), templatestring('a', { n = sensitive(1) })] ⇒ [unknown(string), (sensitive)]
        templatestring('%%{ if false }$${u}%%{ endif }', {}) ⇒ Invalid function argument
        [can(templatestring('$${n}', {})), can(templatestring('$${', {})), can(templatefile('absent', {}))] ⇒ [false, false, false]
        [for t in ['$${templatestring(u, {})}'] : [templatestring(t, { u = 'a' }), can(templatestring(t, { u = 'a' }))]] ⇒ [['a', false]]
        templatestring('a', { 'not valid' = 1 }) ⇒ Invalid function argument
        ",
    );
}

#[test]
fn calls() {
    check(
        "
        [max([1, 2]...), core::upper('a'), max(l...), provider::p::echo(1, [2]...)] ⇒ [2, 'A', unknown(any), [1, 2]]
        max(1...) ⇒ Invalid expanding argument value
        uper('a') ⇒ Call to unknown function
        [type(1)] ⇒ Call to unknown function
        [try([][0], nothing(), provider::p::f(1), 3), try([u], 1), try({ a = 1, b = u }.a)] ⇒ [3, unknown(any), 1]
        [can(null.a), can(sensitive(1)), can(u)] ⇒ [false, true, unknown(bool)]
        try([][0], {}.a) ⇒ Error in function call
        try(nowhere, 1) ⇒ Variables not allowed
        try(provider::p::crash(1), 1) ⇒ Invalid function argument
        [convert('5', number), convert({ a = sensitive(1) }, map(string))] ⇒ [5, (sensitive)]
        convert('x', number) ⇒ Invalid function argument
        ",
    );
    assert_eq!(evaluate_constant(&parse("upper('a')")).unwrap_err().summary, "Function calls not allowed");
}

#[test]
fn errors_explain_themselves() {
    let cases = [
        (
            "[for x in [{ name = 1, size = 2 }] : x.nmae]",
            "Did you mean 'name'? Its attributes are 'name', 'size'. | x is an object with 2 attributes",
        ),
        ("[for i in [2] : [1, 2][i]]", "the collection has 2 elements, numbered from 0. | i is 2"),
        (
            "true ? { a = { b = [] } } : { a = { b = 1 } }",
            "at .a.b the first is of type tuple and the second of type number.",
        ),
        (
            "templatestring('\\n$${n + 1}', { n = 'a' })",
            "In the template, line 2: The left operand must be a number, and it is 'a'. | n is 'a'",
        ),
        ("uper(1)", "Did you mean 'upper'?"),
    ];
    for (text, expected) in cases {
        let error = value_of(text).unwrap_err();
        let values: String = error.values.iter().map(|it| format!(" | {} {}", it.reference, it.statement)).collect();
        let found = format!("{}{values}", error.detail).replace('"', "'");
        assert!(found.ends_with(expected), "{found}");
    }
}

#[test]
fn errors_hide_secrets() {
    let cases = [
        "sensitive('hush') + 1",
        "{ a = 1 }[sensitive('hush')]",
        "sensitive({ hush = 1 }).hus",
        "[for x in sensitive(['hush']) : tonumber(x)]",
        "[for k, v in sensitive({ hush = 1 }) : [for x in [k] : {}[x]]]",
        "{ for x in sensitive(['hush', 'hush']) : x => 1 }",
        "sensitive([{ hush = 1 }])[*].a",
        "true ? sensitive({ hush = [] }) : { a = 1 }",
        "templatestring(sensitive('$${hush}'), {})",
        "templatestring('$${n + 1}', sensitive({ n = 'hush' }))",
        "[for x in sensitive(['hush']) : try(x + 1, {}[x])]",
    ];
    for text in cases {
        let error = format!("{:?}", value_of(text).unwrap_err());
        assert!(!error.contains("hush"), "{text}: {error}");
    }
}

#[test]
fn runaway_expressions_are_refused_even_in_try() {
    let deep = (0..oxisol_value::MAX_DEPTH).fold(Value::NULL, |inner, _| Value::tuple(vec![inner]));
    let scope = Binding { parent: &names(), name: "deep", value: deep };
    assert_eq!(evaluate(&parse("try([deep], 1)"), &scope).unwrap_err().summary, "Value nested too deeply");

    let doubled = (0..29).fold(Value::NULL, |inner, _| Value::tuple(vec![inner.clone(), inner]));
    let scope = Binding { parent: &names(), name: "half", value: doubled };
    assert_eq!(evaluate(&parse("try([half, half], 1)"), &scope).unwrap_err().summary, "Value too large");

    let endless = "[for t in ['$${templatestring(t, { t = t })}'] : templatestring(t, { t = t })]";
    let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(|| value_of(endless).unwrap_err());
    assert_eq!(thread.unwrap().join().unwrap().summary, "Error in function call");
}

#[test]
fn a_template_file_gives_any_type() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list.tftpl");
    std::fs::write(&path, "${[n]}").unwrap();
    let scope = Binding { parent: &names(), name: "path", value: path.to_str().unwrap().into() };
    assert_eq!(evaluate(&parse("templatefile(path, { n = 1 })"), &scope), value_of("[1]"));
}

#[test]
fn usages_respect_loops_and_types() {
    let expr = parse("[for x in x.a : [x, y, provider::p::f(convert(z, list(string)))]]");
    let mut found = Vec::new();
    visit_usages(&expr, &mut |usage| {
        found.push(match usage {
            Usage::Traversal(traversal) => traversal.to_string(),
            Usage::ProviderFunction { provider, function, .. } => format!("{provider} {function}"),
        });
    });
    assert_eq!(found, ["x.a", "y", "p f", "z"]);
}

#[test]
fn console_text() {
    let cases = [
        (
            "[u, sensitive(1), tolist(null), {}]",
            "[\n  (known after apply),\n  (sensitive value),\n  tolist(null) /* of dynamic */,\n  {},\n]",
        ),
        ("tomap({ a = 'x\\ny' })", "tomap({\n  'a' = <<-EOT\n  x\n  y\n  EOT\n})"),
        ("'a\\nEOT'", "<<EOT_\na\nEOT\nEOT_"),
        ("type(tolist([{ a = l }]))", "list(\n    object({\n        a: list(string),\n    }),\n)"),
    ];
    for (text, expected) in cases {
        assert_eq!(evaluate_for_console(&parse(text), &names()).unwrap().replace('"', "'"), expected);
    }
}

#[test]
fn variables_files() {
    let value = value_of("{ a = 1, long = '$${x}', m = { 'k k' = [] } }").unwrap();
    let text = encode_tfvars(&value).unwrap();
    assert_eq!(text.as_str(), Some("a    = 1\nlong = \"$${x}\"\nm = {\n  \"k k\" = []\n}\n"));
    assert_eq!(decode_tfvars(text.as_str().unwrap()), Ok(value));
    assert_eq!(encode_expr(&value_of("[1, null]").unwrap()), Ok("[1, null]".into()));
    for refused in ["a = var.x", "a = upper(1)", "a {}", "a ="] {
        assert!(decode_tfvars(refused).is_err(), "{refused}");
    }
    for refused in ["[1]", "null", "{ 'a b' = 1 }"] {
        assert!(encode_tfvars(&value_of(refused).unwrap()).is_err(), "{refused}");
    }
}

#[test]
fn type_constraints() {
    let nested = "list(object({ a = optional(object({ n = optional(number, '5') }), {}), b = optional(string) }))";
    let cases = [
        ("list", "[1, 'a']", "list['1', 'a']"),
        (
            nested,
            "[{}, { a = { n = null } }]",
            "list[{'a': {'n': 5}, 'b': null(string)}, {'a': {'n': 5}, 'b': null(string)}]",
        ),
        (nested, "[{ a = { n = 'x' } }]", "at [0].a.n: expected number, found a string that is not a decimal number"),
        (
            "set(object({ p = optional(number, 1) }))",
            "[{}, { p = '1' }, null]",
            "set[{'p': 1}, null(object({p = number}))]",
        ),
        ("tuple([any, object({ a = optional(any, 1) })])", "[1, {}]", "[1, {'a': 1}]"),
        ("object({ a = optional(number, 1), b = string })", "tomap({ b = 'x' })", "{'a': 1, 'b': 'x'}"),
        ("object({ a = optional(number, 1) })", "sensitive({})", "(sensitive)"),
        ("'string'", "1", "Invalid quoted type constraints"),
        ("set", "1", "Invalid type specification"),
        ("list(list)", "1", "Invalid type specification"),
        ("optional(string)", "1", "Invalid type specification"),
        ("object({ a = bool, a = bool })", "1", "Invalid type specification"),
        ("object({ a = optional(number, 'x') })", "1", "Invalid default value for optional attribute"),
    ];
    for (ty, given, expected) in cases {
        let constraint = TypeConstraint::parse(&parse(ty)).map_err(|error| error.summary.clone());
        let applied = constraint.and_then(|it| it.apply(&value_of(given).unwrap()).map_err(|error| error.to_string()));
        assert_eq!(
            applied.map_or_else(|error| error, |value| format!("{value:?}")).replace('"', "'"),
            expected,
            "{ty}"
        );
    }
    let constraint = TypeConstraint::parse(&parse(nested)).unwrap();
    let once = constraint.apply(&value_of("[{}]").unwrap()).unwrap();
    assert!(std::ptr::eq(constraint.apply(&once).unwrap().children(), once.children()));
    let late = TypeConstraint::parse(&parse("object({ a = optional(string, 'x') })")).unwrap();
    assert!(late.apply(&value_of("{ a = u }").unwrap()).unwrap().children()[0].is_definitely_not_null());
}
