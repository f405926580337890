//! What a provider says about its configuration, its types and its functions.

use std::sync::Arc;

use oxisol_value::{Marks, Str, Type, Value};

use crate::Mode;

/// One provider's schemas. Lookups may decode on demand, and repeated ones are cheap.
pub trait ProviderSchema: Send + Sync {
    fn provider(&self) -> Arc<Schema>;
    fn provider_meta(&self) -> Option<Arc<Schema>>;
    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<Schema>>;
    /// Sorted.
    fn type_names(&self, mode: Mode) -> Vec<Str>;
    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>>;
    /// Sorted.
    fn function_names(&self) -> Vec<Str>;
    fn capabilities(&self) -> Capabilities;
    /// Asks the provider again, if these schemas were cached under other environment variables. The older SDK calls an
    /// argument required only while no variable gives its default.
    fn refresh(&self) {}
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// The provider wants to be asked to plan a destroy.
    pub plan_destroy: bool,
    pub move_resource_state: bool,
    pub generate_resource_config: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub version: u64,
    pub block: BlockSchema,
    pub identity: Option<IdentitySchema>,
}

/// In `block`, `required` and `optional` say what an import must and may give.
#[derive(Clone, Debug)]
pub struct IdentitySchema {
    pub version: u64,
    pub block: BlockSchema,
}

#[derive(Clone, Debug, Default)]
pub struct Documentation {
    pub description: Str,
    pub is_markdown: bool,
    pub deprecated: bool,
    pub deprecation_message: Str,
}

/// The body of a block, or the object of a nested attribute.
#[derive(Clone, Debug)]
pub struct BlockSchema {
    members: Vec<Member>,
    ty: Type,
    has_sensitive: bool,
    has_write_only: bool,
    pub documentation: Documentation,
}

/// An attribute or a type of nested block.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: Str,
    /// The type of this member's value, with no optional attributes.
    pub ty: Type,
    /// Written as a block, not as an argument. Then `nested` is set, and the flags below are not, except that a block
    /// which the provider may supply is `optional` and `computed`.
    pub is_block: bool,
    pub nested: Option<Box<Nested>>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub documentation: Documentation,
}

#[derive(Clone, Debug)]
pub struct Nested {
    pub nesting: Nesting,
    pub block: BlockSchema,
    pub min_items: usize,
    /// Zero for no limit.
    pub max_items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Single,
    /// Like `Single`, but an absent block is an object of nulls and not null.
    Group,
    List,
    Set,
    Map,
}

impl Member {
    /// An attribute with no flag set.
    pub fn attribute(name: impl Into<Str>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            is_block: false,
            nested: None,
            required: false,
            optional: false,
            computed: false,
            sensitive: false,
            write_only: false,
            documentation: Documentation::default(),
        }
    }

    pub fn nested_attribute(name: impl Into<Str>, nested: Nested) -> Self {
        let object = nested.block.ty.clone();
        let ty = match nested.nesting {
            Nesting::Single | Nesting::Group => object,
            Nesting::List => Type::list(object),
            Nesting::Set => Type::set(object),
            Nesting::Map => Type::map(object),
        };
        Self { nested: Some(Box::new(nested)), ..Self::attribute(name, ty) }
    }

    pub fn block(name: impl Into<Str>, nested: Nested) -> Self {
        // Blocks whose attributes may differ in type form a tuple or an object, whose type only the value knows.
        let varies = matches!(nested.nesting, Nesting::List | Nesting::Map) && nested.block.ty.has_dynamic();
        let member = Self::nested_attribute(name, nested);
        Self { is_block: true, ty: if varies { Type::Dynamic } else { member.ty.clone() }, ..member }
    }

    /// The member's own schema if it is a block, and not an attribute with nested attributes.
    pub fn nested_block(&self) -> Option<&Nested> {
        if self.is_block { self.nested.as_deref() } else { None }
    }

    /// The value when nothing is configured: null, but for a collection or a group of blocks.
    pub fn empty_value(&self) -> Value {
        let Some(nested) = self.nested_block() else { return Value::null(self.ty.clone()) };
        match nested.nesting {
            Nesting::Single => Value::null(self.ty.clone()),
            Nesting::Group => nested.block.empty_value(),
            Nesting::List if self.ty.is_dynamic() => Value::tuple(Vec::new()),
            Nesting::Map if self.ty.is_dynamic() => Value::empty_object(),
            Nesting::List => Value::list(nested.block.ty.clone(), Vec::new()),
            Nesting::Set => Value::set(nested.block.ty.clone(), Vec::new()),
            Nesting::Map => Value::map::<Str>(nested.block.ty.clone(), []),
        }
    }

    /// Whether the provider decides the value, given that the configuration has `configured`.
    pub fn is_left_to_provider(&self, configured: &Value) -> bool {
        self.computed && (configured.is_null() || (self.is_block && configured.eq_unmarked(&self.empty_value())))
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub fn computed(self) -> Self {
        Self { computed: true, ..self }
    }
}

impl BlockSchema {
    pub fn new(mut members: Vec<Member>) -> Self {
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members.dedup_by(|a, b| a.name == b.name);
        let inner = || members.iter().filter_map(|member| member.nested.as_ref()).map(|nested| &nested.block);
        Self {
            ty: Type::object(members.iter().map(|member| (member.name.clone(), member.ty.clone()))),
            has_sensitive: members.iter().any(|member| member.sensitive) || inner().any(|block| block.has_sensitive),
            has_write_only: members.iter().any(|member| member.write_only) || inner().any(|block| block.has_write_only),
            members,
            documentation: Documentation::default(),
        }
    }

    /// Sorted by name, so they line up with the attributes of a value of this block.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.binary_search_by(|member| member.name.as_str().cmp(name)).ok().map(|at| &self.members[at])
    }

    /// The object type of this block's values.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The value of a block with nothing in it.
    pub fn empty_value(&self) -> Value {
        Value::object_of_type(&self.ty, self.members.iter().map(Member::empty_value).collect())
    }

    /// At any depth.
    pub fn has_sensitive(&self) -> bool {
        self.has_sensitive
    }

    /// Marks the attributes of one of this block's values that the schema calls sensitive, null ones too.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        if !self.has_sensitive {
            return value.clone();
        }
        let Some(entries) = value.entries() else { return value.clone() };
        let members = entries.iter().map(|(name, child)| {
            let Some(member) = self.member(name) else { return child.clone() };
            match member.nested.as_deref().filter(|nested| nested.block.has_sensitive) {
                _ if member.sensitive => child.clone().with_marks(Marks::SENSITIVE),
                Some(Nested { nesting: Nesting::Single | Nesting::Group, block, .. }) => block.mark_sensitive(child),
                Some(Nested { block, .. }) if !child.is_empty() => {
                    child.with_children(child.children().iter().map(|one| block.mark_sensitive(one)).collect())
                }
                _ => child.clone(),
            }
        });
        value.with_children(members.collect())
    }

    /// At any depth.
    pub fn has_write_only(&self) -> bool {
        self.has_write_only
    }
}

impl Default for BlockSchema {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub struct FunctionSchema {
    pub parameters: Vec<ParameterSchema>,
    pub variadic: Option<ParameterSchema>,
    pub returns: Type,
    pub summary: Str,
    pub documentation: Documentation,
}

#[derive(Clone, Debug)]
pub struct ParameterSchema {
    pub name: Str,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub documentation: Documentation,
}
