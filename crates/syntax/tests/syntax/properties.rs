use oxisol_syntax::{
    Cursor, format, parse_draft, parse_expression, parse_file, parse_json_file, parse_template, parse_traversal, quote,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{expression, show_body, source};

const FRAGMENTS: &[&str] = &[
    "a", "é", "1", "1.", "e", " ", "\n", "\r", "\"", "\"a\":", "\\", "\\u00", "{", "}", "[", "]", "(", ")", "${", "%{",
    "$", "~", "=", "a = ", ",", ".", "*", ":", "?", "-", "for ", " in ", "if ", "endif", "<<E\n", "<<-E\n", "\nE\n",
    "#", "/*", "*/", "\u{feff}", "\u{3000}",
];

/// `A` and `B` stand for expressions, and `_` for any space.
const FORMS: &[&str] = &[
    "A_+_B",
    "A -_B",
    "!_A",
    "-_A",
    "(_A_?\nB :_A_)",
    "f_(_A_,\nB_)",
    "[_A_, # note\nB_]",
    "{_a_=_A\nbbb_=_B_}",
    "(A)_[_B_]_._c",
    "(A)[*]._c",
    "[for k in (A) :_B]",
    "\"x${_A_}%{ if B ~} y%{endif}\"",
    "(<<-E\n  x ${A}\n  E\n)",
    "f(\"${A}\")",
    "A /* note */_",
];

fn expressions() -> impl Strategy<Value = String> {
    select(&["a", "b.c", "1", "\"é\"", "{}", "null"][..]).prop_map(String::from).prop_recursive(4, 24, 2, |inner| {
        (select(FORMS), select(&["", " ", " \t "][..]), inner.clone(), inner)
            .prop_map(|(form, space, a, b)| form.replace('_', space).replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn formatting_is_idempotent_and_keeps_meaning(a in expressions(), b in expressions(), c in expressions()) {
        let original = source(&format!("one={a} # note\nblock label{{\ntwo= {b}\n  three =\"${{ {c}\n}}\"\n}}"));
        let formatted = source(str::from_utf8(&format(&original).unwrap()).unwrap());
        prop_assert_eq!(show_body(&parse_file(&formatted).0), show_body(&parse_file(&original).0));
        prop_assert_eq!(format(&formatted).unwrap(), formatted.text.as_bytes());
    }

    #[test]
    fn any_text_gives_a_tree_or_errors_inside_it(
        start in select(&["", "a = ", "a = \"", "{\"a\":"][..]),
        fragments in prop::collection::vec(select(FRAGMENTS), 0..12),
    ) {
        let file = source(&(start.to_owned() + &fragments.concat()));
        let mut errors = parse_json_file(&file).1;
        errors.absorb(parse_draft(&file));
        errors.take(format(&file));
        errors.take(parse_expression(&file));
        errors.take(parse_template(&file));
        errors.take(parse_traversal(&file));
        for error in errors {
            prop_assert!(file.text.get(error.span.unwrap().range()).is_some(), "{error}");
        }
    }

    #[test]
    fn a_draft_has_errors_if_its_file_does_and_a_cursor_anywhere(
        start in select(&["a = ", "b {\n  a = ", "b {\n  c \"d\" {\n    ", "b { "][..]),
        fragments in prop::collection::vec(select(FRAGMENTS), 0..16),
        end in select(&["", "\n}\n", "\n  }\n}\nc {}"][..]),
    ) {
        let file = source(&(start.to_owned() + &fragments.concat() + end));
        prop_assert_eq!(parse_draft(&file).1.is_empty(), parse_file(&file).1.is_empty());
        for (offset, _) in file.text.char_indices() {
            let cursor = Cursor::after(&file, oxisol_syntax::Span::new(file.id, 0, offset)).unwrap();
            prop_assert!(file.text.get(cursor.word.range()).is_some());
        }
    }

    #[test]
    fn quoted_text_reads_back(fragments in prop::collection::vec(select(FRAGMENTS), 0..8)) {
        let text = fragments.concat();
        let read = expression(&quote(&text));
        prop_assert_eq!(read.as_string().unwrap(), &text);
    }
}
