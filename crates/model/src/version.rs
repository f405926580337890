//! Versions and the constraints on them, for Terraform itself, for providers and for modules.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use oxisol_value::Str;

/// A semantic version. Build metadata is printed, and orders versions that are otherwise the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    /// Major, minor and patch.
    pub numbers: [u64; 3],
    pub prerelease: Str,
    pub build: Str,
}

impl Version {
    /// Reads `1.2.3-beta.1+build`. A leading `v` is ignored, and missing numbers are zero.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_counting(text).map(|(version, _)| version).ok_or_else(|| format!("{text:?} is not a version"))
    }

    /// Also gives how many numbers were written.
    fn parse_counting(text: &str) -> Option<(Self, usize)> {
        let (text, build) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split_suffix(text, '-')?;
        let mut numbers = [0; 3];
        let mut count = 0;
        for part in text.split('.') {
            *numbers.get_mut(count)? = part.parse().ok()?;
            count += 1;
        }
        Some((Self { numbers, prerelease, build }, count))
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    fn precedence(&self, other: &Self) -> Ordering {
        // Numeric identifiers come before the others, as `Ok` does before `Err`.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
        }
        (self.numbers, !self.is_prerelease())
            .cmp(&(other.numbers, !other.is_prerelease()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }

    fn write(&self, count: usize, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.numbers[0])?;
        self.numbers[1..count].iter().try_for_each(|number| write!(formatter, ".{number}"))?;
        let suffixes = [('-', &self.prerelease), ('+', &self.build)];
        suffixes
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(mark, text)| write!(formatter, "{mark}{text}"))
    }
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, Str)> {
    let Some((before, suffix)) = text.split_once(mark) else { return Some((text, Str::new())) };
    let is_identifier = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    suffix.split('.').all(is_identifier).then(|| (before, suffix.into()))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other).then_with(|| (&self.prerelease, &self.build).cmp(&(&other.prerelease, &other.build)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(3, formatter)
    }
}

/// Conditions that must all hold, such as `>= 1.2, != 1.4.0`. `Display` gives the form that a lock file records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VersionConstraints(Vec<Constraint>);

/// The order of the fields, and of the operators, is that of a lock file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Constraint {
    version: Version,
    operator: Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    /// `~> 1`, which keeps the major version of a provider, but sets no upper limit elsewhere.
    LoneMajor,
    AtMost,
    Less,
    NotEqual,
}

const OPERATORS: [(&str, Operator); 7] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::SameMinor),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
];

impl Constraint {
    fn parse(text: &str) -> Result<Self, String> {
        let written = OPERATORS.iter().find_map(|(symbol, operator)| Some((text.strip_prefix(symbol)?, *operator)));
        let (rest, operator) = written.unwrap_or((text, Operator::Equal));
        let (version, count) = Version::parse_counting(rest.trim_start()).ok_or_else(|| {
            format!("{text:?} is not a version such as 1.2.0 after one of the operators =, !=, >, >=, <, <= and ~>")
        })?;
        let operator = match (operator, count) {
            (Operator::SameMinor, 1) => Operator::LoneMajor,
            (Operator::SameMinor, 2) => Operator::SameMajor,
            _ => operator,
        };
        Ok(Self { version, operator })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.precedence(&self.version);
        let keeps = |count: usize| order.is_ge() && version.numbers[..count] == self.version.numbers[..count];
        match self.operator {
            Operator::Greater => order.is_gt(),
            Operator::AtLeast | Operator::LoneMajor => order.is_ge(),
            Operator::Equal => order.is_eq(),
            Operator::SameMinor => keeps(2),
            Operator::SameMajor => keeps(1),
            Operator::AtMost => order.is_le(),
            Operator::Less => order.is_lt(),
            Operator::NotEqual => order.is_ne(),
        }
    }
}

impl VersionConstraints {
    /// Reads constraints on Terraform or on a module. Blank text allows every release.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut all = Self::default();
        if !text.trim().is_empty() {
            all.add(text.split(',').map(|part| Constraint::parse(part.trim())).collect::<Result<Vec<_>, _>>()?);
        }
        Ok(all)
    }

    /// Reads constraints on a provider, where `~> 1` means `~> 1.0`.
    pub fn parse_for_provider(text: &str) -> Result<Self, String> {
        let mut all = Self::default();
        all.add(Self::parse(text)?.0.into_iter().map(|constraint| match constraint.operator {
            Operator::LoneMajor => Constraint { operator: Operator::SameMajor, ..constraint },
            _ => constraint,
        }));
        Ok(all)
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(other.0.iter().cloned());
    }

    fn add(&mut self, constraints: impl IntoIterator<Item = Constraint>) {
        self.0.extend(constraints);
        self.0.sort();
        self.0.dedup();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A prerelease is allowed only where a constraint names exactly that version.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|constraint| constraint.allows(version))
            && (!version.is_prerelease() || self.0.iter().any(|constraint| constraint.operator == Operator::Equal))
    }

    pub fn newest<'a>(&self, versions: impl IntoIterator<Item = &'a Version>) -> Option<&'a Version> {
        versions.into_iter().filter(|version| self.allows(version)).max()
    }
}

impl fmt::Display for VersionConstraints {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, Constraint { version, operator }) in self.0.iter().enumerate() {
            let (symbol, count) = match operator {
                Operator::Greater => ("> ", 3),
                Operator::AtLeast => (">= ", 3),
                Operator::Equal => ("", 3),
                Operator::SameMinor => ("~> ", 3),
                Operator::SameMajor => ("~> ", 2),
                Operator::LoneMajor => ("~> ", 1),
                Operator::AtMost => ("<= ", 3),
                Operator::Less => ("< ", 3),
                Operator::NotEqual => ("!= ", 3),
            };
            write!(formatter, "{}{symbol}", if position == 0 { "" } else { ", " })?;
            version.write(count, formatter)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_semantic_precedence() {
        let ascending =
            ["0.9.0", "1.0.0-2", "1.0.0-alpha", "1.0.0-alpha.2", "1.0.0-alpha.10", "1.0.0", "1.0.0+b", "1.10.0"];
        let versions = ascending.map(|text| Version::parse(text).unwrap());
        assert!(versions.windows(2).all(|pair| pair[0] < pair[1]));
        assert_eq!(versions.map(|version| version.to_string()), ascending);
    }

    #[test]
    fn constraints_select_versions() {
        for (constraints, version, for_module, for_provider) in [
            ("", "3.0.0", true, true),
            ("1.2", "1.2.0", true, true),
            ("= v1.2.0", "1.2.1", false, false),
            ("~> 1.2", "1.9.0", true, true),
            ("~> 1.2", "2.0.0", false, false),
            ("~>1.2.3", "1.2.9", true, true),
            ("~> 1.2.3", "1.3.0", false, false),
            ("~> 1", "2.0.0", true, false),
            (">= 1, != 1.4.0, < 2", "1.4.0", false, false),
            (">= 1.0.0-beta", "1.5.0", true, true),
            (">= 1.0.0", "2.0.0-rc1", false, false),
            ("2.0.0-rc1, >= 1", "2.0.0-rc1", true, true),
        ] {
            let version = Version::parse(version).unwrap();
            let allows = |parsed: Result<VersionConstraints, String>| parsed.unwrap().allows(&version);
            assert_eq!(allows(VersionConstraints::parse(constraints)), for_module, "{constraints}");
            assert_eq!(allows(VersionConstraints::parse_for_provider(constraints)), for_provider, "{constraints}");
        }
    }

    #[test]
    fn constraints_print_as_in_a_lock_file() {
        let constraints = VersionConstraints::parse_for_provider("<4, ~> 3, >=3, =3.1, >= 3.0.0, ~>3.1.0").unwrap();
        assert_eq!(constraints.to_string(), ">= 3.0.0, ~> 3.0, 3.1.0, ~> 3.1.0, < 4.0.0");
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["abc", "1.x", ">= 1.0 < 2.0", "1.0,", "=> 1", "^1.2", "1.2.3.4", "1.0-"] {
            assert!(VersionConstraints::parse(text).is_err(), "{text}");
        }
    }
}
