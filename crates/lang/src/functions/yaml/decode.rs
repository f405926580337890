//! One YAML document to a value.

use foldhash::HashMap;
use itertools::Itertools;
use libyaml_safer::{Event, EventData, Mark};
use oxisol_value::{MAX_DEPTH, Type, Value, convert};

use super::super::error::{FunctionError, Result, check_elements};
use super::events::{self, Events, error};
use super::scalar::{self, STANDARD_TAG, UNSUPPORTED_TAG};

pub(in super::super) fn decode(text: &str) -> Result {
    events::read(text, |events| {
        let _stream_start = events.next()?;
        if !matches!(events.next()?.data, EventData::DocumentStart { .. }) {
            return Err(FunctionError::at(0, "the YAML is empty; a lone --- would stand for null"));
        }
        let value = root(events)?;
        match events.next()? {
            Event { data: EventData::StreamEnd, .. } => Ok(value),
            Event { start_mark, .. } => Err(error(start_mark, "starts a second document; split the text at --- first")),
        }
    })
}

/// A node whose end has not been read yet.
#[derive(Default)]
struct Open {
    anchor: Option<String>,
    mark: Mark,
    /// For a mapping, keys and values in turn.
    children: Vec<Value>,
    /// How many nodes came before it, with aliases expanded.
    size_before: usize,
}

/// Reads up to the end of the document.
fn root(events: &mut Events) -> Result {
    let mut anchors: HashMap<String, (Value, usize)> = HashMap::default();
    let mut current = Open::default();
    let mut parents = Vec::new();
    let mut size = 0;
    loop {
        let Event { data, start_mark: mark, .. } = events.next()?;
        let kind = if matches!(data, EventData::SequenceStart { .. } | EventData::SequenceEnd) { "seq" } else { "map" };
        let (anchor, value, size_before) = match data {
            EventData::SequenceStart { anchor, tag, .. } | EventData::MappingStart { anchor, tag, .. } => {
                if tag.is_some_and(|tag| tag.strip_prefix(STANDARD_TAG) != Some(kind)) {
                    return Err(error(mark, UNSUPPORTED_TAG));
                }
                check_depth(parents.len())?;
                let opened = Open { anchor, mark, children: Vec::new(), size_before: size };
                parents.push(std::mem::replace(&mut current, opened));
                continue;
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                let Open { anchor, mark, children, size_before } =
                    std::mem::replace(&mut current, parents.pop().unwrap_or_default());
                (anchor, if kind == "seq" { Value::tuple(children) } else { mapping(children, mark)? }, size_before)
            }
            EventData::Scalar { anchor, tag, value, style, .. } => {
                (anchor, scalar::resolve(&value, style, tag.as_deref()).map_err(|problem| error(mark, problem))?, size)
            }
            EventData::Alias { anchor } => {
                let unknown = || error(mark, "refers to an anchor that no earlier, finished node has");
                let (value, own_size) = anchors.get(&anchor).ok_or_else(unknown)?;
                check_depth(parents.len() + value.depth() as usize)?;
                size += own_size;
                (None, value.clone(), size)
            }
            _ => return Ok(current.children.pop().unwrap_or_default()),
        };
        size += 1;
        check_elements(size)?;
        if let Some(anchor) = anchor {
            anchors.insert(anchor, (value.clone(), size - size_before));
        }
        current.children.push(value);
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth >= MAX_DEPTH as usize {
        return Err(FunctionError::past_limit(format!("the YAML nests deeper than the limit of {MAX_DEPTH}")));
    }
    Ok(())
}

fn mapping(keys_and_values: Vec<Value>, mark: Mark) -> Result {
    let mut entries = Vec::new();
    for (key, value) in keys_and_values.into_iter().tuples() {
        let key = convert(&key, &Type::String).ok().and_then(|key| key.as_string().cloned());
        let key = key.ok_or_else(|| error(mark, "has a key that is null or a collection"))?;
        if key == "<<" {
            // As in OpenTofu, and unlike the specification of `<<`, the last mention of a key wins.
            for source in value.elements().unwrap_or(std::slice::from_ref(&value)) {
                let wrong = || error(mark, "has a << whose value is neither a mapping nor a sequence of mappings");
                let merged = source.entries().ok_or_else(wrong)?;
                entries.extend(merged.iter().map(|(key, value)| (key.clone(), value.clone())));
            }
        } else {
            entries.push((key, value));
        }
    }
    Ok(Value::object(entries))
}
