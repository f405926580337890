//! The `-var` flags that the `env` variables `TF_CLI_ARGS` and `TF_CLI_ARGS_plan` give a plan.

/// The strongest first, since a later flag beats an earlier one.
pub(super) const NAMES: [&str; 2] = ["TF_CLI_ARGS_plan", "TF_CLI_ARGS"];

/// The name and the text of each `-var` among the words of `text`, in their order.
pub(crate) fn variables(text: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut words = shlex::split(text).unwrap_or_default().into_iter();
    while let Some(word) = words.next() {
        let flag = if word.starts_with("--") { &word[1..] } else { &word };
        let assignment = if flag == "-var" { words.next() } else { flag.strip_prefix("-var=").map(Into::into) };
        if let Some((name, value)) = assignment.as_deref().and_then(|it| it.split_once('=')) {
            found.push((name.into(), value.into()));
        }
    }
    found
}
