//! What a plan says of a value must still hold at the apply, when its unknown inputs have become known.

use std::sync::Arc;

use fastrand::Rng;
use oxisol_syntax::{Sources, parse_expression};
use oxisol_value::{Type, Value, View};

use crate::{Binding, ConstantScope, Environment, Runtime, evaluate};

/// The values that the inputs take, and the forms of expression, for strings, numbers, bools, lists, sets and maps.
/// `§` and the letter of a kind stand for an expression of it.
#[rustfmt::skip]
const KINDS: &[(char, &[&str], &[&str])] = &[
    ('S', &[r#""""#, r#""a""#, r#""e""#, r#""a,b""#, r#""\u0301""#, r#""1""#], &[
        r#""e${§S}""#, r#""a-${§N}${§S}""#, r#""%{if §B}a%{else}${§S}%{endif}""#, r#""%{for x in §L}${x}%{endfor}""#,
        r#"format("a%se%s", §S, §S)"#, "join(§S, §L)", "upper(§S)", "substr(§S, §N, §N)", "coalesce(§S, §S)",
        "§L[§N]", "§M[§S]", "lookup(§M, §S, §S)", "element(§L, §N)", "try(§L[0], §S)", "try(§M.a, §S)",
        "jsonencode([§S, §M])", "jsonencode(§L)", "tostring(§N)", "{ a = §S, b = §N }.a", "trimprefix(§S, §S)",
        // As in HCL, a branch whose type is unknown does not convert the other, so this one is a constant.
        "(§B ? §S : §S)", r#"(§B ? §N : "a")"#,
    ]),
    ('N', &["0", "1", "2", "-1", "0.5"], &[
        "(§N + §N)", "(§N - §N)", "(§N * §N)", "(-§N)", "abs(§N)", "min(§N, §N)", "max(§N, §N)", "floor(§N)",
        "length(§S)", "length(§L)", "length(§T)", "length(§M)", "index(§L, §S)", "sum([§N, §N])", "(§B ? §N : §N)",
    ]),
    ('B', &["true", "false"], &[
        "(§B && §B)", "(§B || §B)", "(!§B)", "(§N < §N)", "(§N >= §N)", "(§N == §N)", "(§S == §S)", "(§S != null)",
        "(§L == §L)", "(§T == §T)", "(§M == §M)", "([§S, §N] == [§S, §N])", "((§B ? null : §S) == null)",
        "contains(§L, §S)", "contains(§T, §S)", "startswith(§S, §S)", "endswith(§S, §S)", "strcontains(§S, §S)",
        "alltrue([§B, §B])", "anytrue([§B, §B])", "can(§M[§S])", "can(§L[§N])", "(§B ? §B : §B)",
    ]),
    ('L', &[r#"slice(tolist([""]), 0, 0)"#, r#"tolist(["a"])"#, r#"tolist(["e", "a", "a", ""])"#], &[
        "tolist([§S, §S])", "concat(§L, §L)", "sort(§L)", "distinct(§L)", "compact(§L)", "reverse(§L)", "§L[*]",
        "tolist(§T)", "keys(§M)", "values(§M)", r#"split(",", §S)"#, "slice(§L, 0, §N)", "coalescelist(§L, §L)",
        r#"formatlist("%s%s", §S, §L)"#, "tolist([for x in §L : upper(x) if x != §S])", "tolist(flatten([§L, §S]))",
        "(§B ? §L : §L)",
    ]),
    ('T', &[r#"toset(["a"])"#, r#"toset(["a", "e"])"#], &[
        "toset([§S, §S])", "toset(§L)", "setunion(§T, §T)", "setintersection(§T, §T)", "setsubtract(§T, §T)",
        "(§B ? §T : §T)",
    ]),
    ('M', &[r#"tomap({ a = "e" })"#, r#"tomap({ a = "", e = "a" })"#], &[
        "tomap({ a = §S, e = §S })", "tomap({ (§S) = §S })", "merge(§M, §M)", "zipmap(§L, §L)",
        "tomap({ for x in §T : x => §S })", "(§B ? §M : §M)",
    ]),
];

struct Case<'a> {
    random: Rng,
    runtime: &'a Runtime,
    inputs: Vec<Value>,
}

impl Case<'_> {
    /// Every part is valid: HCL drops an error in an untaken branch, and with it that branch's say in the type.
    fn expression(&mut self, letter: char, depth: usize) -> String {
        let (_, values, forms) = KINDS.iter().find(|kind| kind.0 == letter).unwrap();
        if depth == 0 {
            let value = self.random.choice(*values).unwrap();
            self.inputs.push(self.evaluate(value, Vec::new()).unwrap());
            return format!("input[{}]", self.inputs.len() - 1);
        }
        let mut pieces = self.random.choice(*forms).unwrap().split('§');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let depth = self.random.usize(..depth);
            text += &(self.expression(piece.chars().next().unwrap(), depth) + &piece[1..]);
        }
        if self.evaluate(&text, self.inputs.clone()).is_ok() { text } else { self.expression(letter, depth) }
    }

    fn evaluate(&self, text: &str, inputs: Vec<Value>) -> Result<Value, oxisol_syntax::Diagnostic> {
        let parent = &ConstantScope::with_functions(self.runtime);
        let expression = parse_expression(&Sources::new().insert("test", text)).unwrap();
        evaluate(&expression, &Binding { parent, name: "input", value: Value::tuple(inputs) })
    }

    /// A value that promises less than `known`.
    fn blur(&mut self, known: &Value) -> Value {
        let unknown = Value::unknown(known.ty().clone());
        match self.random.u8(..7) {
            0 => unknown,
            1 => unknown.not_null(),
            2 if *known.ty() == Type::String => unknown.with_prefix(known.as_str().unwrap()),
            2 => unknown.refine(known.range()),
            3 if known.depth() > 0 => known.with_children(known.children().iter().map(|it| self.blur(it)).collect()),
            _ => known.clone(),
        }
    }
}

fn allows(planned: &Value, known: &Value) -> bool {
    let parts = planned.children();
    let known_parts = known.children();
    match planned.view() {
        View::Unknown => planned.could_become(known),
        _ if planned.is_wholly_known() => planned == known,
        // Unknown elements may turn out to be equal.
        View::Set(_) => {
            parts.len() >= known_parts.len() && parts.iter().all(|part| known_parts.iter().any(|it| allows(part, it)))
        }
        _ => {
            planned.entries().map(|it| it.names().clone()) == known.entries().map(|it| it.names().clone())
                && parts.len() == known_parts.len()
                && parts.iter().zip(known_parts).all(|(part, known)| allows(part, known))
        }
    }
}

#[test]
fn an_unknown_input_never_contradicts_the_known_result() {
    let mut wrong = Vec::new();
    for seed in 0..10_000 {
        let runtime = Runtime::new(&oxisol_context::Context::new("/"), Environment::for_validate(), Arc::default());
        let mut case = Case { random: Rng::with_seed(seed), runtime: &runtime, inputs: Vec::new() };
        let text = case.expression(KINDS[seed as usize % KINDS.len()].0, 3);
        let known = case.evaluate(&text, case.inputs.clone()).unwrap();
        for _ in 0..4 {
            let blurred: Vec<_> = case.inputs.clone().iter().map(|input| case.blur(input)).collect();
            let planned = case.evaluate(&text, blurred.clone());
            if !planned.as_ref().is_ok_and(|planned| allows(planned, &known)) {
                wrong.push(format!("{text}\n  {:?} gives {known:?}\n  {blurred:?} gives {planned:?}", case.inputs));
            }
        }
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{} contradictions:\n{}", wrong.len(), wrong[..wrong.len().min(10)].join("\n"));
}
