//! References, attributes, functions and the keys of objects.

use std::collections::{BTreeMap, BTreeSet};

use lsp_types::CompletionItemKind as Kind;
use oxisol_config::{Module, Variable};
use oxisol_model::Mode;
use oxisol_syntax::{Attribute, Cursor, Expr, ExprKind, Step, Traversal, is_identifier};
use oxisol_value::{Str, Type, Value};

use super::{Item, Rank};
use crate::analysis::{Declared, File, Form, Instances, Place, attributes_of, element_of};
use crate::features::signature::Signature;
use crate::paths::FileKind;
use crate::shown;

const TYPE_WORDS: [&str; 10] = ["string", "number", "bool", "list", "set", "map", "object", "tuple", "any", "optional"];

/// A map may have a great many keys, which no one picks from a list.
const MOST_ATTRIBUTES: usize = 1000;

pub(super) fn items(file: &File<'_>, place: &Place<'_>, attribute: &Attribute, cursor: &Cursor) -> Option<Vec<Item>> {
    if cursor.is_in_text {
        return None;
    }
    if let Some(path) = &cursor.key_path {
        return keys(file, place, attribute, path);
    }
    if attribute.name == "type" && matches!(place.blocks[..], [block] if block.kind == "variable") {
        return Some(TYPE_WORDS.iter().map(|word| Item::new(word, Kind::KEYWORD)).collect());
    }
    if file.kind != FileKind::Configuration {
        return None;
    }

    let module = &file.node()?.module;
    let instances = file.instances(place, &cursor.loops);
    if !cursor.follows_dot {
        return Some(first_words(file, module, &instances));
    }
    let receiver = cursor.receiver.as_ref()?;
    if let ExprKind::Traversal(traversal) = &receiver.kind
        && !instances.binds(&traversal.root)
        && let Some(names) = declared_names(module, traversal)
    {
        return Some(names);
    }
    Some(attributes(file, receiver, &instances))
}

/// The attributes that the argument's declared type has at `path`.
fn keys(file: &File<'_>, place: &Place<'_>, attribute: &Attribute, path: &[Option<Str>]) -> Option<Vec<Item>> {
    let member = file.members(&place.blocks).into_iter().find(|member| member.name == attribute.name)?;
    let Form::Argument(whole) = &member.form else { return None };
    let mut ty = whole;
    for step in path {
        ty = ty.element().or_else(|| ty.attribute(step.as_ref()?))?;
    }
    let object = ty.as_object()?;
    let item = |(name, ty): (&Str, &Type)| Item {
        rank: if object.is_optional(name) { Rank::Usual } else { Rank::First },
        detail: shown::declared_type(ty),
        snippet: Some(format!("{name} = ")),
        ..Item::new(name, Kind::PROPERTY)
    };
    Some(object.iter().filter(|(name, _)| is_identifier(name)).map(item).collect())
}

/// What an expression can start with.
fn first_words(file: &File<'_>, module: &Module, instances: &Instances<'_>) -> Vec<Item> {
    let bound: BTreeSet<&Str> = instances.list.iter().take(1).flat_map(|instance| instance.names()).collect();
    let mut items: Vec<_> =
        bound.iter().map(|name| Item { rank: Rank::First, ..Item::new(name, Kind::VARIABLE) }).collect();

    let mut roots = BTreeSet::from(["var", "local", "module", "data", "path", "terraform"]);
    for name in module.resources.keys() {
        roots.insert(if name.mode == Mode::Managed { &name.type_name } else { name.mode.keyword() });
    }
    items.extend(roots.into_iter().map(|root| Item::new(root, Kind::MODULE)));
    items.extend(["true", "false", "null"].map(|word| Item::new(word, Kind::KEYWORD)));
    for function in Signature::all(file) {
        items.push(Item {
            rank: Rank::Last,
            detail: function.label(),
            snippet: Some(format!("{}($0)", function.name)),
            description: function.summary,
            ..Item::new(function.name, Kind::FUNCTION)
        });
    }
    items
}

/// The next word of a reference that is not a value yet, such as `var` or `data.aws_ami`.
fn declared_names(module: &Module, traversal: &Traversal) -> Option<Vec<Item>> {
    let steps: Vec<&str> =
        traversal.steps.iter().map(|step| Some(Step::as_attribute(step)?.as_str())).collect::<Option<_>>()?;
    let plain = |names: Vec<&str>, kind| names.into_iter().map(|name| Item::new(name, kind)).collect();
    let of_type = |mode, type_name: &str| {
        let blocks = module.resources.keys().filter(|name| name.mode == mode && name.type_name == type_name);
        plain(blocks.map(|name| name.name.as_str()).collect(), Kind::VARIABLE)
    };
    Some(match (traversal.root.as_str(), Mode::of_keyword(&traversal.root), &steps[..]) {
        ("var", _, []) => {
            let item = |variable: &Variable| Item {
                detail: shown::declared_type(variable.constraint.ty()),
                description: variable.description.as_deref().unwrap_or_default().into(),
                is_deprecated: variable.deprecated.is_some(),
                ..Item::new(&variable.name, Kind::VARIABLE)
            };
            module.variables.values().map(item).collect()
        }
        ("local", _, []) => plain(module.locals.keys().map(Str::as_str).collect(), Kind::VARIABLE),
        ("module", _, []) => plain(module.calls.keys().map(Str::as_str).collect(), Kind::MODULE),
        ("path", _, []) => plain(vec!["module", "root", "cwd"], Kind::PROPERTY),
        ("terraform", _, []) => plain(vec!["workspace", "applying"], Kind::PROPERTY),
        (_, Some(mode), []) => {
            let blocks = module.resources.keys().filter(|name| name.mode == mode);
            let types: BTreeSet<&str> = blocks.map(|name| name.type_name.as_str()).collect();
            plain(types.into_iter().collect(), Kind::CLASS)
        }
        (_, Some(mode), [type_name]) => of_type(mode, type_name),
        (type_name, None, []) => of_type(Mode::Managed, type_name),
        _ => return None,
    })
}

/// The attributes that the receiver has in any instance, each with a value that it has.
fn attributes(file: &File<'_>, receiver: &Expr, instances: &Instances<'_>) -> Vec<Item> {
    let mut found: BTreeMap<Str, Value> = BTreeMap::new();
    for instance in &instances.list {
        let mut value = instance.shape(receiver);
        if matches!(receiver.kind, ExprKind::Splat(_)) {
            value = element_of(&value);
        }
        for (name, part) in open_attributes(&value, file.referred_to(receiver)).into_iter().take(MOST_ATTRIBUTES) {
            found.entry(name).or_insert(if instance.is_sample { Value::unknown(part.ty().clone()) } else { part });
        }
    }
    found.retain(|name, _| is_identifier(name));
    found.iter().map(|(name, part)| Item { detail: shown::summary(part), ..Item::new(name, Kind::FIELD) }).collect()
}

/// The keys of a secret are part of it, unless its variable's type spells them out.
fn open_attributes(value: &Value, declared: Option<Declared<'_>>) -> Vec<(Str, Value)> {
    match declared {
        _ if value.marks().is_empty() => attributes_of(value),
        Some(Declared::Variable(variable)) if !variable.constraint.ty().has_dynamic() => {
            attributes_of(&Value::unknown(value.ty().clone()))
        }
        _ => Vec::new(),
    }
}
