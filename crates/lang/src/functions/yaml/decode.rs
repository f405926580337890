//! One YAML document to a value.

use foldhash::HashMap;
use libyaml_safer::{Event, EventData, Mark, Parser};
use oxisol_value::{MAX_DEPTH, Str, Type, Value, View, convert};

use super::super::error::{FunctionError, Result, check_elements};
use super::scalar::{self, STANDARD_TAG, UNSUPPORTED_TAG};

pub(in super::super) fn decode(text: &str) -> Result {
    let mut input = text.as_bytes();
    let mut parser = Parser::new();
    parser.set_input_string(&mut input);
    let mut decoder = Decoder { parser, anchors: HashMap::default(), size: 0 };

    let _stream_start = decoder.next()?;
    if !matches!(decoder.next()?.data, EventData::DocumentStart { .. }) {
        return Err(FunctionError::at(0, "the YAML is empty; a lone --- would stand for null"));
    }
    let value = decoder.node(0)?.unwrap_or_default();
    let _document_end = decoder.next()?;
    match decoder.next()? {
        Event { data: EventData::StreamEnd, .. } => Ok(value),
        Event { start_mark, .. } => Err(error(start_mark, "starts a second document; split the text at --- first")),
    }
}

fn error(mark: Mark, problem: &str) -> FunctionError {
    FunctionError::at(0, format!("the YAML at line {}, column {} {problem}", mark.line + 1, mark.column + 1))
}

struct Decoder<'input, 'text> {
    parser: Parser<&'input mut &'text [u8]>,
    /// Each anchored value and its size.
    anchors: HashMap<String, (Value, usize)>,
    /// How many nodes there are so far, with aliases expanded.
    size: usize,
}

impl Decoder<'_, '_> {
    fn next(&mut self) -> Result<Event> {
        self.parser.parse().map_err(|failure| {
            let problem = format!("is not valid: {}", failure.problem());
            match failure.problem_mark() {
                Some(mark) => error(mark, &problem),
                None => FunctionError::at(0, format!("the YAML {problem}")),
            }
        })
    }

    /// The next node, or `None` at the end of a collection.
    fn node(&mut self, depth: u32) -> Result<Option<Value>> {
        let Event { data, start_mark: mark, .. } = self.next()?;
        let check_tag = |tag: Option<String>, own: &str| match tag {
            Some(tag) if tag.strip_prefix(STANDARD_TAG) != Some(own) => Err(error(mark, UNSUPPORTED_TAG)),
            _ => Ok(()),
        };
        let check_depth = |own: u32| match depth + own {
            ..=MAX_DEPTH => Ok(()),
            _ => Err(FunctionError::past_limit(format!("the YAML nests deeper than the limit of {MAX_DEPTH}"))),
        };
        check_depth(0)?;
        let size_before = self.size;
        let (anchor, value) = match data {
            EventData::Scalar { anchor, tag, value, style, .. } => {
                (anchor, scalar::resolve(&value, style, tag.as_deref()).map_err(|problem| error(mark, problem))?)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                check_tag(tag, "seq")?;
                let elements = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (anchor, Value::tuple(elements.collect::<Result<_>>()?))
            }
            EventData::MappingStart { anchor, tag, .. } => {
                check_tag(tag, "map")?;
                (anchor, self.mapping(depth + 1, mark)?)
            }
            EventData::Alias { anchor } => {
                let unknown = || error(mark, "refers to an anchor that no earlier, finished node has");
                let (value, size) = self.anchors.get(&anchor).ok_or_else(unknown)?;
                check_depth(value.depth())?;
                self.size += size;
                (None, value.clone())
            }
            _ => return Ok(None),
        };
        self.size += 1;
        check_elements(self.size)?;
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (value.clone(), self.size - size_before));
        }
        Ok(Some(value))
    }

    fn mapping(&mut self, depth: u32, mark: Mark) -> Result {
        let mut entries: Vec<(Str, Value)> = Vec::new();
        while let Some(key) = self.node(depth)? {
            let key = convert(&key, &Type::String).ok().and_then(|key| key.as_string().cloned());
            let key = key.ok_or_else(|| error(mark, "has a key that is null or a collection"))?;
            let value = self.node(depth)?.unwrap_or_default();
            match (key.as_str(), value.view()) {
                ("<<", View::Object(merged)) => {
                    entries.extend(merged.iter().map(|(key, own)| (key.clone(), own.clone())))
                }
                ("<<", _) => return Err(error(mark, "has a << whose value is not one mapping")),
                _ => entries.push((key, value)),
            }
        }
        Ok(Value::object(entries))
    }
}
