//! Writes JSON straight into a buffer.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use oxisol_model::InstanceKey;
use oxisol_value::{Path, Step, Type, Value, View, json};

use crate::CHUNK_SIZE;

/// Commas are put in as they are needed.
#[derive(Default)]
pub(crate) struct Json {
    pub(crate) buffer: Vec<u8>,
    /// In a stream, the root module that each message is about, if the command has several.
    pub(crate) root: Option<String>,
    needs_comma: bool,
    scratch: String,
}

impl Json {
    /// The buffer, ready for one value.
    fn next(&mut self) -> &mut Vec<u8> {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.buffer.push(b',');
        }
        &mut self.buffer
    }

    pub(crate) fn key(&mut self, name: &str) -> &mut Self {
        self.string(name);
        self.buffer.push(b':');
        self.needs_comma = false;
        self
    }

    fn enclosed<T>(&mut self, [open, close]: [u8; 2], contents: impl FnOnce(&mut Self) -> T) -> T {
        self.next().push(open);
        self.needs_comma = false;
        let result = contents(self);
        self.buffer.push(close);
        self.needs_comma = true;
        result
    }

    pub(crate) fn object<T>(&mut self, fields: impl FnOnce(&mut Self) -> T) -> T {
        self.enclosed(*b"{}", fields)
    }

    pub(crate) fn array<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.enclosed(*b"[]", |this| {
            for item in items {
                write(this, item);
            }
        });
    }

    /// A field that holds an array, and is left out if that is empty. Stops at the first error.
    pub(crate) fn list<T, E>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            return Ok(());
        }
        self.key(name).enclosed(*b"[]", |this| {
            for item in items {
                write(this, item)?;
            }
            Ok(())
        })
    }

    /// A field that holds an object, and is left out if that is empty.
    pub(crate) fn map<K: AsRef<str>, T>(
        &mut self,
        name: &str,
        entries: impl IntoIterator<Item = (K, T)>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        let mut entries = entries.into_iter().peekable();
        if entries.peek().is_some() {
            self.key(name).object(|this| {
                for (key, entry) in entries {
                    write(this.key(key.as_ref()), entry);
                }
            });
        }
    }

    /// A field that is left out if it is false.
    pub(crate) fn flag(&mut self, name: &str, is_set: bool) {
        if is_set {
            self.key(name).bool(true);
        }
    }

    /// A field that is left out if it is empty.
    pub(crate) fn text(&mut self, name: &str, text: &str) {
        if !text.is_empty() {
            self.key(name).string(text);
        }
    }

    pub(crate) fn raw(&mut self, json: &[u8]) {
        self.next().extend_from_slice(json);
    }

    pub(crate) fn bool(&mut self, flag: bool) {
        self.raw(if flag { b"true" } else { b"false" });
    }

    pub(crate) fn number(&mut self, number: impl Display) {
        let _ = write!(self.next(), "{number}");
    }

    pub(crate) fn string(&mut self, text: &str) {
        json::write_string(self.next(), text);
    }

    pub(crate) fn display(&mut self, text: impl Display) {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.clear();
        let _ = write!(scratch, "{text}");
        self.string(&scratch);
        self.scratch = scratch;
    }

    pub(crate) fn ty(&mut self, ty: &Type) {
        json::write_type(self.next(), ty);
    }

    pub(crate) fn instance_key(&mut self, key: &InstanceKey) {
        self.value(&key.to_value().unwrap_or_default());
    }

    pub(crate) fn path(&mut self, path: &Path) {
        self.array(path.steps(), |this, step| match step {
            Step::Attribute(name) => this.string(name),
            Step::Index(key) => this.value(key),
        });
    }

    /// An unknown is left out of an object, and is null in an array.
    pub(crate) fn value(&mut self, value: &Value) {
        match value.view() {
            View::Bool(flag) => self.bool(flag),
            View::Number(number) if !number.is_infinite() => self.number(number),
            View::Null | View::Unknown | View::Number(_) => self.raw(b"null"),
            View::String(text) => self.string(text),
            View::List(elements) | View::Set(elements) | View::Tuple(elements) => self.array(elements, Self::value),
            View::Map(entries) | View::Object(entries) => self.object(|this| {
                for (key, entry) in entries {
                    if entry.is_known() {
                        this.key(key).value(entry);
                    }
                }
            }),
        }
    }

    /// The shape of `value`, with `true` for each unknown part.
    pub(crate) fn unknown_mask(&mut self, value: &Value) {
        self.mask(value, &|part| !part.is_known());
    }

    /// The shape of `value`, with `true` for each sensitive part.
    pub(crate) fn sensitive_mask(&mut self, value: &Value) {
        self.mask(value, &|part| part.marks().is_sensitive());
    }

    /// Objects leave out what would be `false`.
    fn mask(&mut self, value: &Value, is_set: &impl Fn(&Value) -> bool) {
        let has_shape = |part: &Value| match part.view() {
            View::Null | View::Bool(_) | View::Number(_) | View::String(_) => false,
            View::Unknown => !part.ty().is_primitive() && !part.ty().is_dynamic(),
            _ => true,
        };
        if is_set(value) || !has_shape(value) {
            self.bool(is_set(value));
        } else if value.entries().is_some()
            || (!value.is_known() && matches!(value.ty(), Type::Map(_) | Type::Object(_)))
        {
            let entries = value.entries().into_iter().flatten().filter(|(_, entry)| is_set(entry) || has_shape(entry));
            self.object(|this| {
                for (key, entry) in entries {
                    this.key(key).mask(entry, is_set);
                }
            });
        } else {
            self.array(value.children(), |this, element| this.mask(element, is_set));
        }
    }

    pub(crate) fn output(&mut self, sensitive: bool, ty: Option<&Type>, value: Option<&Value>) {
        self.object(|this| {
            this.key("sensitive").bool(sensitive);
            if let Some(ty) = ty {
                this.key("type").ty(ty);
            }
            if let Some(value) = value {
                this.key("value").value(value);
            }
        });
    }

    /// The same document, with one item to a line.
    pub(crate) fn indented(self) -> Self {
        let mut buffer = Vec::with_capacity(self.buffer.len() * 2);
        let mut depth = 0;
        let mut in_string = false;
        let mut is_escaped = false;
        let mut previous = 0;
        for byte in self.buffer {
            if in_string {
                in_string = is_escaped || byte != b'"';
                is_escaped = !is_escaped && byte == b'\\';
                buffer.push(byte);
                continue;
            }
            let opened = matches!(previous, b'{' | b'[');
            let closes = matches!(byte, b'}' | b']');
            depth = depth + usize::from(opened) - usize::from(closes);
            // An empty object or array stays on one line.
            if opened != closes || previous == b',' {
                buffer.push(b'\n');
                buffer.resize(buffer.len() + depth * 2, b' ');
            } else if previous == b':' {
                buffer.push(b' ');
            }
            buffer.push(byte);
            in_string = byte == b'"';
            previous = byte;
        }
        Self { buffer, ..self }
    }

    pub(crate) fn end_line(&mut self) {
        self.buffer.push(b'\n');
        self.needs_comma = false;
    }

    /// Writes the buffer out if it is large.
    pub(crate) fn spill(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.buffer.len() >= CHUNK_SIZE {
            out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.end_line();
        out.write_all(&self.buffer)
    }
}
