//! CSV as RFC 4180 has it. Stray quotes are errors, which the `csv` crate would let through.

use itertools::Itertools;
use oxisol_value::{Names, Type, Value};

use super::error::{FunctionError, Result, check_elements};

const CARRIAGE_RETURNS: &str = "its lines end in a carriage return alone, so save it with LF or CRLF";

struct Reader<'a> {
    whole: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn read_so_far(&self) -> &str {
        &self.whole[..self.whole.len() - self.rest.len()]
    }

    fn error(&self, problem: &str) -> FunctionError {
        let read = self.read_so_far().trim_end_matches('\n');
        let header = self.whole.lines().next().unwrap_or_default();
        let cause = match header {
            _ if header.contains('\r') => &format!("; {CARRIAGE_RETURNS}"),
            _ if header.starts_with("\u{feff}\"") => "; it starts with a byte order mark, so save it without one",
            _ if header.starts_with("sep=") => "; the first line must name the columns, so remove the sep= line",
            _ if header.contains([';', '\t']) => "; only commas separate fields, not semicolons or tabs",
            _ => "",
        };
        FunctionError::at(0, format!("line {} of the CSV {problem}{cause}", read.matches('\n').count() + 1))
    }

    fn field(&mut self) -> Result<Value> {
        if !self.rest.starts_with('"') {
            let end = self.rest.find([',', '\n', '"']).unwrap_or(self.rest.len());
            let (field, rest) = self.rest.split_at(end);
            self.rest = rest;
            return Ok(field.into());
        }
        // A doubled quote is one that closes and one that opens again.
        let mut field = String::new();
        while let Some(quoted) = self.rest.strip_prefix('"') {
            let (part, rest) = quoted.split_once('"').ok_or_else(|| self.error("has a quote that is never closed"))?;
            self.rest = rest;
            field.push_str(part);
            if self.rest.starts_with('"') {
                field.push('"');
            }
        }
        Ok(field.into())
    }

    fn record(&mut self) -> Result<Option<Vec<Value>>> {
        self.rest = self.rest.trim_start_matches('\n');
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut fields = vec![self.field()?];
        while let Some(rest) = self.rest.strip_prefix(',') {
            self.rest = rest;
            fields.push(self.field()?);
        }
        if !self.rest.is_empty() && !self.rest.starts_with('\n') {
            return Err(self.error("has a stray quote; put the whole field in quotes and double those inside"));
        }
        Ok(Some(fields))
    }
}

/// Whether a carriage return stands outside quotes, with more of the record after it.
fn has_bare_carriage_return(record: &str) -> bool {
    let mut outside_quotes = record.trim_end_matches('\r').split('"').step_by(2);
    outside_quotes.any(|part| part.contains('\r'))
}

pub(super) fn decode(text: &str) -> Result {
    let text = text.strip_suffix('\r').unwrap_or(text).replace("\r\n", "\n");
    let mut reader = Reader { whole: &text, rest: &text };
    let header = reader.record()?.ok_or_else(|| FunctionError::at(0, "the CSV has no header line"))?;
    // Terraform takes such a file for one long header and no rows, and a `for_each` over that destroys everything.
    if has_bare_carriage_return(reader.read_so_far()) {
        return Err(FunctionError::at(0, format!("the CSV cannot be read: {CARRIAGE_RETURNS}")));
    }
    let names = header.iter().map(|name| name.as_str().unwrap_or_default());
    if let Some(name) = names.clone().duplicates().next() {
        if name.is_empty() {
            return Err(FunctionError::at(0, "the first line must name the columns, and several have no name"));
        }
        let repeated = FunctionError::at(0, "two columns have the same name");
        return Err(repeated.or_revealing(format!("two columns are named {name:?}")));
    }
    let (columns, names): (Vec<usize>, Vec<&str>) = names.enumerate().sorted_by_key(|&(_, name)| name).unzip();
    let names: Names = names.into_iter().map(Into::into).collect();

    let mut rows = Vec::new();
    while let Some(fields) = reader.record()? {
        if fields.len() != columns.len() {
            return Err(reader.error(&format!("has {} fields, but the header has {}", fields.len(), columns.len())));
        }
        check_elements(rows.len())?;
        rows.push(Value::object_from_names(names.clone(), columns.iter().map(|&at| fields[at].clone()).collect()));
    }
    Ok(Value::list(Type::object_from_names(names, vec![Type::String; columns.len()]), rows))
}
