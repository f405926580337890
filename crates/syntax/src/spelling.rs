//! Help with a misspelt name: the nearest one that exists, and a list of them all.

use std::cell::Cell;

/// The candidate nearest to `name`, if one is near enough to be a misspelling. The first wins a tie.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Measuring costs the product of the two lengths.
    const LONGEST_NAME: usize = 256;
    if name.len() > LONGEST_NAME {
        return None;
    }
    let allowed = name.len().div_ceil(3).clamp(1, 3);
    let lowercase = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&lowercase, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Bounds the work of [`did_you_mean`] over many errors. Each suggestion looks at every name, so thousands of wrong
/// names among thousands of right ones would cost their product, and nobody reads that many suggestions.
#[derive(Default)]
pub struct SuggestionBudget {
    compared: Cell<usize>,
}

impl SuggestionBudget {
    const MOST_COMPARED: usize = 100_000;

    /// Whether to look for one more suggestion, among that many `candidates`. The first is always allowed.
    pub fn spend(&self, candidates: usize) -> bool {
        let compared = self.compared.get();
        self.compared.set(compared.saturating_add(candidates));
        compared < Self::MOST_COMPARED
    }
}

/// The hint that lists the names that there are, such as "the arguments are a, b". `None` if there are none.
pub fn listing<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const MOST_LISTED: usize = 200;
    let mut listed: Vec<&str> = names.into_iter().take(MOST_LISTED + 1).collect();
    if listed.is_empty() {
        return None;
    }
    if let Some(last) = listed.get_mut(MOST_LISTED) {
        *last = "...";
    }
    Some(format!("the {what} are {}", listed.join(", ")))
}
