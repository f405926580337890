//! Items grouped into the tree of module instances.

use std::collections::BTreeMap;

use oxisol_model::{ModuleInstance, ModuleStep};

pub(crate) struct ModuleTree<'a, T> {
    pub(crate) items: Vec<T>,
    children: BTreeMap<&'a [ModuleStep], Self>,
}

impl<'a, T> ModuleTree<'a, T> {
    pub(crate) fn new(items: impl IntoIterator<Item = (&'a ModuleInstance, T)>) -> Self {
        let empty = || Self { items: Vec::new(), children: BTreeMap::new() };
        let mut root = empty();
        for (module, item) in items {
            let prefixes = (1..=module.0.len()).map(|depth| &module.0[..depth]);
            prefixes.fold(&mut root, |tree, prefix| tree.children.entry(prefix).or_insert_with(empty)).items.push(item);
        }
        root
    }

    /// With their addresses, in the order of that text.
    pub(crate) fn children(&self) -> Vec<(String, &Self)> {
        let named = self.children.iter().map(|(steps, child)| (ModuleInstance((*steps).into()).to_string(), child));
        let mut children: Vec<_> = named.collect();
        children.sort_by(|(one, _), (other, _)| one.cmp(other));
        children
    }
}
