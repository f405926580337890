use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use oxisol_value::{Str, Value};

/// What tells the instances of a repeated block apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    #[default]
    None,
    Index(i64),
    Name(Str),
}

impl InstanceKey {
    /// The key that a known string or whole number stands for.
    pub fn from_value(value: &Value) -> Option<Self> {
        match value.as_number() {
            Some(number) => number.to_i64().map(Self::Index),
            None => value.as_string().cloned().map(Self::Name),
        }
    }

    pub fn to_value(&self) -> Option<Value> {
        match self {
            Self::None => None,
            Self::Index(index) => Some(Value::from(*index)),
            Self::Name(name) => Some(Value::from(name.clone())),
        }
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", oxisol_syntax::quote(name)),
        }
    }
}

/// A module in the configuration: the names of the calls that lead to it. Empty for the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(pub Arc<[Str]>);

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str) -> Self {
        Self(self.0.iter().cloned().chain([name]).collect())
    }

    pub fn join(&self, relative: &Self) -> Self {
        Self(self.0.iter().chain(relative.0.iter()).cloned().collect())
    }

    /// Whether this is `ancestor` or lies under it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// The instance with no keys at any step.
    pub fn unkeyed(&self) -> ModuleInstance {
        ModuleInstance(self.0.iter().map(|name| ModuleStep { name: name.clone(), key: InstanceKey::None }).collect())
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, name) in self.0.iter().enumerate() {
            f.write_str(if position == 0 { "module." } else { ".module." })?;
            f.write_str(name)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub name: Str,
    pub key: InstanceKey,
}

/// One instance of a module, such as `module.a["x"].module.b`. Empty for the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModuleInstance(pub Arc<[ModuleStep]>);

impl ModuleInstance {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str, key: InstanceKey) -> Self {
        Self(self.0.iter().cloned().chain([ModuleStep { name, key }]).collect())
    }

    pub fn join(&self, relative: &Self) -> Self {
        Self(self.0.iter().chain(relative.0.iter()).cloned().collect())
    }

    pub fn path(&self) -> ModulePath {
        ModulePath(self.0.iter().map(|step| step.name.clone()).collect())
    }

    pub fn is_instance_of(&self, path: &ModulePath) -> bool {
        self.0.iter().map(|step| &step.name).eq(path.0.iter())
    }
}

/// The addresses of a state mostly share their names, which then need not be read.
pub(super) fn compare_names(a: &Str, b: &Str) -> Ordering {
    if Str::ptr_eq(a, b) { Ordering::Equal } else { a.cmp(b) }
}

/// Shallower modules come first.
impl Ord for ModuleInstance {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        let step = |(a, b): (&ModuleStep, &ModuleStep)| compare_names(&a.name, &b.name).then_with(|| a.key.cmp(&b.key));
        let steps =
            || self.0.iter().zip(other.0.iter()).map(step).find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
        self.0.len().cmp(&other.0.len()).then_with(steps)
    }
}

impl PartialOrd for ModuleInstance {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ModuleInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            f.write_str(if position == 0 { "module." } else { ".module." })?;
            f.write_str(&step.name)?;
            step.key.fmt(f)?;
        }
        Ok(())
    }
}
