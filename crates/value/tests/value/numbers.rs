use oxisol_value::{Number, NumberError};

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

fn float(value: f64) -> Number {
    Number::from_f64(value).unwrap()
}

#[test]
fn parses_and_prints() {
    for (text, printed) in [
        ("007", "7"),
        ("+1.", "1"),
        (".5", "0.5"),
        ("-0", "-0"),
        ("1.50e3", "1500"),
        ("1E-7", "0.0000001"),
        ("1.5p4", "24"),
        ("-inf", "-Inf"),
        ("Inf", "+Inf"),
        ("0e999999999", "0"),
        ("9223372036854775808", "9223372036854775808"),
    ] {
        assert_eq!(number(text).to_string(), printed, "{text}");
    }
    for text in ["", ".", "-", " 1", "1e", "0x10", "1_000", "NaN", "infinity", "1.2.3", "--1"] {
        assert_eq!(Number::parse(text), Err(NumberError::Syntax), "{text}");
    }
}

#[test]
fn refuses_numbers_out_of_range() {
    for text in ["1e999999999", "1e-999999999", "1e99999999999999999999", &"9".repeat(300_000)] {
        assert_eq!(Number::parse(text), Err(NumberError::OutOfRange));
    }
    assert_eq!(number("1p300000").multiply(&number("1p300000")), Err(NumberError::OutOfRange));
}

#[test]
fn arithmetic() {
    for (expression, expected) in [
        ("0.1 + 0.2", "0.3"),
        ("9223372036854775807 + 1", "9223372036854775808"),
        ("-9223372036854775808 / -1", "9223372036854775808"),
        ("-9223372036854775808 % -1", "0"),
        ("4294967296 * 4294967296", "18446744073709551616"),
        ("0 * -1", "-0"),
        ("-1 - -1", "0"),
        ("7 / 2", "3.5"),
        ("-1 / 0", "-Inf"),
        ("1 / Inf", "0"),
        ("-7 % 3", "-1"),
        ("-7.5 % 2", "-1.5"),
        ("0.3 % 0.1", "0"),
        ("5 % 0", "5"),
        ("0 / 0", "undefined"),
        ("Inf - Inf", "undefined"),
        ("Inf * 0", "undefined"),
        ("1 % Inf", "undefined"),
    ] {
        let [left, operator, right] = expression.split(' ').collect::<Vec<_>>()[..] else { panic!("{expression}") };
        let operation = match operator {
            "+" => Number::add,
            "-" => Number::subtract,
            "*" => Number::multiply,
            "/" => Number::divide,
            _ => Number::modulo,
        };
        let result = operation(&number(left), &number(right));
        assert_eq!(result.map_or("undefined".into(), |result| result.to_string()), expected, "{expression}");
    }
}

#[test]
fn precision_follows_the_origin() {
    let third = |one: Number, three: Number| one.divide(&three).unwrap().to_string();
    assert_eq!(third(number("1"), 3.into()), format!("0.{}5", "3".repeat(154)));
    assert_eq!(third(1.into(), 3.into()), "0.33333333333333333334");
    assert_eq!(third(float(1.0), float(3.0)), "0.3333333333333333");
    assert_eq!(float(2f64.powi(62)).to_string(), "4611686018427388000");
}

#[test]
fn fractions_are_equal_if_they_print_the_same() {
    assert_eq!(float(0.1), number("0.1"));
    assert!(float(0.1).compare(&number("0.1")).is_gt());
    assert_eq!(number("-0"), Number::ZERO);
    assert_ne!(float(1e30), number("1e30"));
}

#[test]
fn rounds_to_whole_numbers() {
    for (text, expected) in [("1.5", "1 2 1"), ("-1.5", "-2 -1 -1"), ("-0.5", "-1 0 0"), ("3", "3 3 3")] {
        let number = number(text);
        assert_eq!(format!("{} {} {}", number.floor(), number.ceil(), number.truncate()), expected);
    }
}

#[test]
fn formats_like_go() {
    for (text, expected) in [
        ("0", "0.00 0.000e+00 0"),
        ("0.125", "0.12 1.250e-01 0.125"),
        ("0.00001", "0.00 1.000e-05 1e-05"),
        ("999999.5", "999999.50 1.000e+06 999999.5"),
        ("-12345678", "-12345678.00 -1.235e+07 -1.2345678e+07"),
    ] {
        let number = number(text);
        let forms = [number.format_fixed(Some(2)), number.format_exponent(Some(3)), number.format_general(None)];
        assert_eq!(forms.join(" "), expected);
    }
}
