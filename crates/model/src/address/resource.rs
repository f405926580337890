use std::cmp::Ordering;
use std::fmt;

use oxisol_value::Str;

use super::module::compare_names;
use super::{InstanceKey, ModuleInstance, ModulePath};

/// Which kind of block a provider's type is declared in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Data,
    Ephemeral,
    Managed,
    /// A `list` block of a query file.
    List,
    /// An `action` block: no resource, but addressed, repeated and given a provider like one.
    Action,
}

impl Mode {
    /// The name in the state and in JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Ephemeral => "ephemeral",
            Self::Managed => "managed",
            Self::List => "list",
            Self::Action => "action",
        }
    }

    pub fn of_keyword(keyword: &str) -> Option<Self> {
        let modes = [Self::Managed, Self::Data, Self::Ephemeral, Self::Action, Self::List];
        modes.into_iter().find(|mode| mode.keyword() == keyword)
    }

    /// The keyword that opens the block.
    pub fn keyword(self) -> &'static str {
        if self == Self::Managed { "resource" } else { self.as_str() }
    }
}

/// A block's name within its module, such as `data.local_file.notes`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ResourceName {
    pub mode: Mode,
    pub type_name: Str,
    pub name: Str,
}

impl Ord for ResourceName {
    fn cmp(&self, other: &Self) -> Ordering {
        let names =
            || compare_names(&self.type_name, &other.type_name).then_with(|| compare_names(&self.name, &other.name));
        self.mode.cmp(&other.mode).then_with(names)
    }
}

impl PartialOrd for ResourceName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode != Mode::Managed {
            f.write_str(self.mode.as_str())?;
            f.write_str(".")?;
        }
        f.write_str(&self.type_name)?;
        f.write_str(".")?;
        f.write_str(&self.name)
    }
}

/// A resource block in the configuration, with no instance keys. The state records dependencies in this form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockAddress {
    pub module: ModulePath,
    pub resource: ResourceName,
}

impl fmt::Display for BlockAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.module.is_root() {
            write!(f, "{}.", self.module)?;
        }
        self.resource.fmt(f)
    }
}

/// A resource in one instance of its module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceAddress {
    pub module: ModuleInstance,
    pub name: ResourceName,
}

impl ResourceAddress {
    pub fn block(&self) -> BlockAddress {
        BlockAddress { module: self.module.path(), resource: self.name.clone() }
    }

    pub fn instance(&self, key: InstanceKey) -> InstanceAddress {
        InstanceAddress { resource: self.clone(), key }
    }
}

impl fmt::Display for ResourceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.module.is_root() {
            write!(f, "{}.", self.module)?;
        }
        self.name.fmt(f)
    }
}

/// One instance of a resource, such as `module.a[0].aws_vpc.main["eu"]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddress {
    pub resource: ResourceAddress,
    pub key: InstanceKey,
}

impl InstanceAddress {
    pub fn mode(&self) -> Mode {
        self.resource.name.mode
    }

    pub fn type_name(&self) -> &Str {
        &self.resource.name.type_name
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.resource.fmt(f)?;
        self.key.fmt(f)
    }
}

/// Eight hexadecimal digits that name an object which was replaced but is not yet destroyed.
pub type DeposedKey = Str;
