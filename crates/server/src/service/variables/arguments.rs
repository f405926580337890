//! The `-var` and `-var-file` flags that the `env` variables `TF_CLI_ARGS` and `TF_CLI_ARGS_plan` give a plan.

/// The strongest first, since a later flag beats an earlier one.
pub(crate) const NAMES: [&str; 2] = ["TF_CLI_ARGS_plan", "TF_CLI_ARGS"];

/// The name and the text of each `-var` among the words of `text`, in their order.
pub(crate) fn variables(text: &str) -> Vec<(String, String)> {
    let assignments = values_of("-var", text);
    assignments.iter().filter_map(|it| it.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

pub(crate) fn variable_files(text: &str) -> Vec<String> {
    values_of("-var-file", text)
}

fn values_of(flag: &str, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut words = shlex::split(text).unwrap_or_default().into_iter();
    while let Some(word) = words.next() {
        let word = if word.starts_with("--") { &word[1..] } else { &word };
        match word.strip_prefix(flag) {
            Some("") => found.extend(words.next()),
            Some(rest) => found.extend(rest.strip_prefix('=').map(String::from)),
            None => {}
        }
    }
    found
}
