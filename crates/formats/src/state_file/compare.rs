//! Whether two states would be stored alike.

use std::sync::Arc;

use oxisol_model::{Attributes, InstanceState, ProviderAddress, ResourceState, State, StoredObject};

use super::layout::Layout;

/// Leaves out the lineage, the serial and the release that wrote the state.
pub fn same_content(a: &State, b: &State) -> bool {
    let same_resource = |a: &ResourceState, b: &ResourceState| {
        same_provider(&a.provider, &b.provider)
            && a.unknown_fields == b.unknown_fields
            && all_pairs(a.instances.iter(), b.instances.iter(), |a, b| a.0 == b.0 && same_instance(a.1, b.1))
    };
    all_pairs(a.resources.iter(), b.resources.iter(), |a, b| a.0 == b.0 && same_resource(a.1, b.1))
        && a.outputs == b.outputs
        && a.checks == b.checks
        && a.unknown_fields == b.unknown_fields
}

pub fn same_instance(a: &InstanceState, b: &InstanceState) -> bool {
    a.provider_key == b.provider_key
        && a.current.is_some() == b.current.is_some()
        && a.deposed.keys().eq(b.deposed.keys())
        && a.objects().zip(b.objects()).all(|((_, a), (_, b))| Arc::ptr_eq(a, b) || same_object(a, b))
}

/// Whether two files of the same content differ at most in the release that wrote them and in the order of the check
/// results, which Terraform leaves to chance.
pub fn same_layout(a: &[u8], b: &[u8]) -> bool {
    fn body(text: &[u8]) -> Option<&[u8]> {
        text.get(memchr::memmem::find(text, b"\n  \"serial\"")?..memchr::memmem::rfind(text, b"\n  \"check_results\"")?)
    }
    body(a) == body(b)
}

/// Whether the two have the same length, and `same` holds at each position.
fn all_pairs<I: Iterator>(mut a: I, mut b: I, same: impl Fn(I::Item, I::Item) -> bool) -> bool {
    a.all(|a| b.next().is_some_and(|b| same(a, b))) && b.next().is_none()
}

/// Addresses on the two public registries are equal, but are stored differently.
fn same_provider(a: &ProviderAddress, b: &ProviderAddress) -> bool {
    a == b && a.source.host == b.source.host
}

fn same_object(a: &StoredObject, b: &StoredObject) -> bool {
    let versions = |object: &StoredObject| (object.schema_version, object.identity_schema_version);
    versions(a) == versions(b)
        && a.is_tainted == b.is_tainted
        && a.create_before_destroy == b.create_before_destroy
        && a.skip_destroy == b.skip_destroy
        && a.private == b.private
        && a.dependencies == b.dependencies
        && a.instance_dependencies == b.instance_dependencies
        && a.unknown_fields == b.unknown_fields
        && same_identity(a.identity.as_ref(), b.identity.as_ref())
        && same_attributes(&a.attributes, &b.attributes)
}

fn same_identity(a: Option<&Attributes>, b: Option<&Attributes>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => same_attributes(a, b),
        (None, None) => true,
        _ => false,
    }
}

/// White space does not count, nor does the order of the sensitive paths. Most pairs are equal as they stand, so each
/// cheap comparison comes first.
fn same_attributes(a: &Attributes, b: &Attributes) -> bool {
    if let Attributes::Flat(a) = a
        && let Attributes::Flat(b) = b
    {
        return a == b;
    }
    let Ok(a_text) = a.to_json() else { return false };
    let Ok(b_text) = b.to_json() else { return false };
    if a_text != b_text && compact(&a_text) != compact(&b_text) {
        return false;
    }
    let a_paths = a.sensitive_paths();
    let b_paths = b.sensitive_paths();
    a_paths == b_paths || set_of(a_paths) == set_of(b_paths)
}

fn compact(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    Layout::new(&mut out, false).lay_out(json);
    out
}

fn set_of<T: Eq + std::hash::Hash>(items: Vec<T>) -> foldhash::HashSet<T> {
    items.into_iter().collect()
}
