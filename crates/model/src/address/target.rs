use std::fmt;

use oxisol_syntax::{Diagnostic, Sources, StepKind, Traversal};
use oxisol_value::Str;

use super::{
    BlockAddress, InstanceAddress, InstanceKey, Mode, ModuleInstance, ModulePath, ModuleStep, ResourceAddress,
    ResourceName,
};

/// An address as people write it: after `-target`, in a `moved` block, for a `state` command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// With no key at the last step, every instance of the call.
    Module(ModuleInstance),
    /// Every instance of the resource.
    Resource(ResourceAddress),
    /// Always has a key.
    Instance(InstanceAddress),
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let source = Sources::new().insert("<address>", text);
        oxisol_syntax::parse_traversal(&source)
            .map_err(|_| malformed(text, "is not an address"))
            .and_then(|traversal| Self::from_traversal(&traversal))
            .map_err(|error| error.at(None))
    }

    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let refuse = |why: &str| malformed(traversal, why).at(traversal.span());
        let mut parts: Vec<(Str, InstanceKey)> = vec![(traversal.root.clone(), InstanceKey::None)];
        for step in &traversal.steps {
            match (&step.kind, parts.last_mut()) {
                (StepKind::Attribute(name), _) => parts.push((name.clone(), InstanceKey::None)),
                (StepKind::Index(index), Some((_, key @ InstanceKey::None))) => {
                    *key = InstanceKey::from_value(index)
                        .ok_or_else(|| refuse("has a key that is neither a string nor a whole number"))?;
                }
                (StepKind::Index(_), _) => return Err(refuse("has two keys in a row")),
            }
        }

        let mut steps = Vec::new();
        let mut rest = &parts[..];
        while let [(word, InstanceKey::None), (name, key), tail @ ..] = rest
            && word == "module"
        {
            steps.push(ModuleStep { name: name.clone(), key: key.clone() });
            rest = tail;
        }
        let module = ModuleInstance(steps.into());
        let (mode, rest) = match rest {
            [] => return Ok(Self::Module(module)),
            [(word, InstanceKey::None), tail @ ..] => match word.as_str() {
                "data" => (Mode::Data, tail),
                "ephemeral" => (Mode::Ephemeral, tail),
                "action" => (Mode::Action, tail),
                "list" => (Mode::List, tail),
                "resource" => (Mode::Managed, tail),
                "var" | "local" | "output" | "count" | "each" | "path" | "self" | "terraform" => {
                    return Err(refuse("names neither a resource nor a module"));
                }
                _ => (Mode::Managed, rest),
            },
            _ => (Mode::Managed, rest),
        };
        let [(type_name, InstanceKey::None), (name, key)] = rest else {
            return Err(refuse("does not end in a resource's type, its name and at most one key"));
        };
        let name = ResourceName { mode, type_name: type_name.clone(), name: name.clone() };
        let resource = ResourceAddress { module, name };
        Ok(if *key == InstanceKey::None {
            Self::Resource(resource)
        } else {
            Self::Instance(resource.instance(key.clone()))
        })
    }

    /// The module itself, or the one that holds the resource.
    pub fn module(&self) -> &ModuleInstance {
        match self {
            Self::Module(module) => module,
            Self::Resource(resource) | Self::Instance(InstanceAddress { resource, .. }) => &resource.module,
        }
    }

    pub fn resource(&self) -> Option<&ResourceAddress> {
        match self {
            Self::Module(_) => None,
            Self::Resource(resource) | Self::Instance(InstanceAddress { resource, .. }) => Some(resource),
        }
    }

    /// The single instance that this names, taking a resource with no key for its keyless instance.
    pub fn into_instance(self) -> Option<InstanceAddress> {
        match self {
            Self::Module(_) => None,
            Self::Resource(resource) => Some(InstanceAddress { resource, key: InstanceKey::None }),
            Self::Instance(instance) => Some(instance),
        }
    }

    /// This address, read from inside the module instance `base`.
    pub fn under(&self, base: &ModuleInstance) -> Self {
        let rebase = |it: &ResourceAddress| ResourceAddress { module: base.join(&it.module), name: it.name.clone() };
        match self {
            Self::Module(module) => Self::Module(base.join(module)),
            Self::Resource(resource) => Self::Resource(rebase(resource)),
            Self::Instance(instance) => Self::Instance(rebase(&instance.resource).instance(instance.key.clone())),
        }
    }

    pub fn contains(&self, address: &InstanceAddress) -> bool {
        match self {
            Self::Module(_) => self.contains_module(&address.resource.module),
            Self::Resource(resource) => *resource == address.resource,
            Self::Instance(instance) => instance == address,
        }
    }

    /// Whether this is a module address that covers all of `other`.
    pub(crate) fn contains_module(&self, other: &ModuleInstance) -> bool {
        let Self::Module(module) = self else { return false };
        let Some((last, leading)) = module.0.split_last() else { return true };
        other.0.starts_with(leading)
            && other
                .0
                .get(leading.len())
                .is_some_and(|step| step.name == last.name && (last.key == InstanceKey::None || last.key == step.key))
    }

    /// Whether this, with its keys left out, covers the block.
    pub fn touches_block(&self, block: &BlockAddress) -> bool {
        match self.resource() {
            None => self.touches_module(&block.module),
            Some(resource) => resource.name == block.resource && resource.module.is_instance_of(&block.module),
        }
    }

    /// Whether this is a module address that, with its keys left out, covers the module.
    pub fn touches_module(&self, path: &ModulePath) -> bool {
        matches!(self, Self::Module(module) if path.starts_with(&module.path()))
    }
}

fn malformed(address: impl fmt::Display, why: &str) -> Diagnostic {
    Diagnostic::error("Invalid address", format!("`{address}` {why}.")).hint(
        "addresses look like aws_vpc.main, aws_subnet.a[0] or module.network[\"eu\"].data.aws_ami.base; \
         in a shell, put single quotes around them",
    )
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(resource) => resource.fmt(f),
            Self::Instance(instance) => instance.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_print_as_they_were_written() {
        for text in ["a.b", "a.b[0]", r#"data.a.b["x\"y"]"#, "module.m", r#"module.m["k"].module.n[2].ephemeral.a.b"#] {
            assert_eq!(Target::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "a", "a.b.c", "a[0].b", "a.b[0][1]", "a.b[0.5]", "module", "data.a", "var.x", "a.b[k]"] {
            assert!(Target::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_the_last_module_step_may_leave_out_its_key() {
        let instance = Target::parse(r#"module.a["x"].module.b[0].t.n[1]"#).unwrap().into_instance().unwrap();
        for (target, contains) in [
            ("module.a", true),
            (r#"module.a["x"]"#, true),
            (r#"module.a["y"]"#, false),
            (r#"module.a["x"].module.b"#, true),
            ("module.a.module.b", false),
            (r#"module.a["x"].module.b[0].t.n"#, true),
            (r#"module.a["x"].module.b.t.n"#, false),
        ] {
            assert_eq!(Target::parse(target).unwrap().contains(&instance), contains, "{target}");
        }
    }
}
