//! What must hold for any input to the parsers and decoders. `run`, beside this crate's manifest, fuzzes each check.
//!
//! A check panics where a law is broken. It gives `None` for an input that was refused, as most are.

mod configuration;
mod stored;

pub type Check = fn(&[u8]) -> Option<()>;

pub const CHECKS: &[(&str, Check)] = &[
    ("native", configuration::native),
    ("json", configuration::json),
    ("expression", configuration::expression),
    ("address", configuration::address),
    ("msgpack", stored::msgpack),
    ("state", stored::state),
    ("plan", stored::plan),
    ("journal", stored::journal),
];

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    /// From a seed that is refused, the fuzzer would seldom get past the first step.
    #[test]
    fn every_seed_is_accepted() {
        for (name, check) in super::CHECKS {
            let seed = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
            assert!(check(&fs::read(seed).unwrap()).is_some(), "{name}");
        }
    }
}
