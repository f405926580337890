//! libpq's connection strings and its password file.

use std::collections::BTreeMap;

use crate::urls;

pub(super) type Parameters = BTreeMap<String, String>;

/// Reads a URL, or pairs of `KEY=VALUE`. The URL is not a standard one: its host may be empty, or an escaped path.
pub(super) fn parse(text: &str) -> Option<Parameters> {
    let Some(rest) = text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")) else {
        return parse_pairs(text);
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((address, ""));
    let host = host.trim_matches(['[', ']']);
    let parts = [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    let mut parameters: Parameters = parts.map(|(name, value)| (name.to_owned(), urls::unescape(value))).into();
    let query = urls::Url::parse(&format!("postgres:?{query}")).ok()?;
    parameters.extend(query.query_pairs().into_owned());
    Some(parameters)
}

fn parse_pairs(mut text: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    while !text.trim().is_empty() {
        let (name, rest) = text.split_once('=')?;
        let (value, rest) = match rest.trim_start().strip_prefix('\'') {
            Some(quoted) => unescape_until(quoted, |c| c == '\''),
            None => unescape_until(rest.trim_start(), char::is_whitespace),
        };
        let name = name.trim();
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)) {
            return None;
        }
        parameters.insert(name.into(), value);
        text = rest;
    }
    Some(parameters)
}

/// The text up to an end that no backslash escapes, and what follows that end.
fn unescape_until(text: &str, is_end: impl Fn(char) -> bool) -> (String, &str) {
    let mut value = String::new();
    let mut rest = text.chars();
    while let Some(next) = rest.next().filter(|next| !is_end(*next)) {
        value.extend(if next == '\\' { rest.next() } else { Some(next) });
    }
    (value, rest.as_str())
}

/// From the first line of a password file whose host, port, database and user fit.
pub(super) fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let rest = wanted.iter().try_fold(line, |rest, wanted| {
            let (field, rest) = unescape_until(rest, |c| c == ':');
            if field == "*" || field == *wanted { Some(rest) } else { None }
        });
        Some(unescape_until(rest?, |_| false).0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_connection_string_are_read() {
        let expected = "dbname=d host=::1 password=p @' port=1 sslmode=disable user=u";
        for text in [
            "postgres://u:p%20%40'@[::1]:1/d?sslmode=disable",
            r"user=u password = 'p @\'' host=::1  port=1 dbname=d sslmode=disable",
        ] {
            let pairs: Vec<_> = parse(text).unwrap().iter().map(|(name, value)| format!("{name}={value}")).collect();
            assert_eq!(pairs.join(" "), expected);
        }
        assert_eq!(parse("mysql://u:secret@host/d?a=b"), None);
    }

    #[test]
    fn the_first_fitting_line_of_the_password_file_counts() {
        let file = "# h:1:d:u:comment\nother:*:*:*:no\nh:*:d:u:a\\:b\n*:*:*:*:late";
        assert_eq!(password_in(file, ["h", "1", "d", "u"]).unwrap(), "a:b");
    }
}
