//! MessagePack to values.

use rmp::Marker;

use super::{IS_NULL, LOWER_BOUND, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED_UNKNOWN, UPPER_BOUND};
use crate::codec::{Attributes, assemble_map};
use crate::{Bound, ConvertError, MAX_DEPTH, Number, ObjectType, Refinements, Step, Str, Type, Value, json, normalize};

type Result<T> = std::result::Result<T, ConvertError>;

/// Reads a value that conforms to `constraint`.
pub fn decode(bytes: &[u8], constraint: &Type) -> Result<Value> {
    Reader(bytes).value(constraint, 0)
}

enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    /// Go's decoder takes strings and binaries for each other.
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
    Extension(i8, &'a [u8]),
}

/// The input that is left.
struct Reader<'a>(&'a [u8]);

fn invalid(reason: &str) -> ConvertError {
    ConvertError::new(format!("invalid MessagePack: {reason}"))
}

fn text(bytes: &[u8]) -> Str {
    String::from_utf8_lossy(bytes).as_ref().into()
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| invalid("it ends too soon"))
    }

    fn unsigned(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// A count of bytes or items, which cannot exceed the bytes that are left.
    fn length(&mut self, width: usize) -> Result<usize> {
        let length = self.unsigned(width)? as usize;
        if length <= self.0.len() { Ok(length) } else { Err(invalid("it ends too soon")) }
    }

    fn extension(&mut self, length: usize) -> Result<Token<'a>> {
        Ok(Token::Extension(self.unsigned(1)? as i8, self.take(length)?))
    }

    fn token(&mut self) -> Result<Token<'a>> {
        let byte = self.unsigned(1)? as u8;
        // The markers of one family are consecutive, each twice as wide as the one before.
        let width = |narrowest: Marker| 1usize << (byte - narrowest.to_u8());
        let float = |float| Number::from_f64(float).map(Token::Number).ok_or_else(|| invalid("a number is NaN"));
        Ok(match Marker::from_u8(byte) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(_) | Marker::FixNeg(_) => Token::Number(i64::from(byte as i8).into()),
            Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
                Token::Number(self.unsigned(width(Marker::U8))?.into())
            }
            Marker::I8 | Marker::I16 | Marker::I32 | Marker::I64 => {
                let spare = 64 - 8 * width(Marker::I8);
                Token::Number((((self.unsigned(width(Marker::I8))? << spare) as i64) >> spare).into())
            }
            Marker::F32 => float(f32::from_bits(self.unsigned(4)? as u32).into())?,
            Marker::F64 => float(f64::from_bits(self.unsigned(8)?))?,
            Marker::FixStr(length) => Token::Bytes(self.take(length.into())?),
            Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                Token::Bytes(self.length(width(Marker::Str8)).and_then(|length| self.take(length))?)
            }
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
                Token::Bytes(self.length(width(Marker::Bin8)).and_then(|length| self.take(length))?)
            }
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 | Marker::Array32 => Token::Array(self.length(2 * width(Marker::Array16))?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 | Marker::Map32 => Token::Map(self.length(2 * width(Marker::Map16))?),
            Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16 => {
                self.extension(width(Marker::FixExt1))?
            }
            Marker::Ext8 | Marker::Ext16 | Marker::Ext32 => {
                self.length(width(Marker::Ext8)).and_then(|length| self.extension(length))?
            }
            Marker::Reserved => return Err(invalid("it uses a reserved marker")),
        })
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        if let Token::Bytes(bytes) = self.token()? {
            Ok(bytes)
        } else {
            Err(invalid("a key or a type is not a string"))
        }
    }

    fn skip_value(&mut self) -> Result<()> {
        let mut pending = 1usize;
        while pending > 0 {
            pending -= 1;
            match self.token()? {
                Token::Array(length) => pending += length,
                Token::Map(length) => pending += 2 * length,
                _ => {}
            }
        }
        Ok(())
    }

    fn value(&mut self, constraint: &Type, depth: u32) -> Result<Value> {
        match (self.token()?, constraint) {
            (Token::Nil, _) => Ok(Value::null(constraint.clone())),
            (Token::Extension(REFINED_UNKNOWN, payload), _) if payload.len() > 1 => Reader(payload).refined(constraint),
            (Token::Extension(..), _) => Ok(Value::unknown(constraint.clone())),
            (Token::Bool(value), Type::Bool) => Ok(value.into()),
            (Token::Number(number), Type::Number) => Ok(number.into()),
            (Token::Bytes(bytes), Type::Number) => {
                Number::parse(&text(bytes)).map(Value::from).map_err(ConvertError::of_number)
            }
            (Token::Bytes(bytes), Type::String) => Ok(text(bytes).into()),
            (Token::Array(_) | Token::Map(_), _) if depth == MAX_DEPTH => Err(ConvertError::too_deep()),
            (Token::Array(2), Type::Dynamic) => {
                let ty = json::decode_type(self.bytes()?)?;
                self.value(&ty, depth + 1)
            }
            (Token::Array(length), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                self.sequence(length, constraint, depth + 1)
            }
            (Token::Map(length), Type::Map(element)) => self.map(length, constraint, element, depth + 1),
            (Token::Map(length), Type::Object(object)) => self.object(length, constraint, object, depth + 1),
            _ => Err(ConvertError::expected(constraint, "another kind of MessagePack value")),
        }
    }

    fn sequence(&mut self, length: usize, constraint: &Type, depth: u32) -> Result<Value> {
        if let Type::Tuple(types) = constraint
            && types.len() != length
        {
            return Err(ConvertError::tuple_length(types.len(), length));
        }
        let mut values = Vec::with_capacity(length.min(1024));
        for (position, ty) in constraint.children().iter().cycle().take(length).enumerate() {
            values.push(self.value(ty, depth).map_err(|error| error.within(Step::Index(position.into())))?);
        }
        Value::assemble(constraint, None, values)
    }

    fn map(&mut self, length: usize, constraint: &Type, element: &Type, depth: u32) -> Result<Value> {
        let mut entries = Vec::with_capacity(length.min(1024));
        for _ in 0..length {
            let key = text(self.bytes()?);
            // The keys may be secret, and marks are not known yet, so the error's path leaves them out.
            entries
                .push((key, self.value(element, depth).map_err(|error| error.within(Step::Index(Value::dynamic())))?));
        }
        assemble_map(constraint, entries)
    }

    fn object(&mut self, length: usize, constraint: &Type, object: &ObjectType, depth: u32) -> Result<Value> {
        let mut attributes = Attributes::new(object);
        for _ in 0..length {
            let position = attributes.find(self.bytes()?)?;
            attributes.fill(position, |ty| self.value(ty, depth))?;
        }
        match attributes.first_missing() {
            Some(name) => Err(ConvertError::missing_attribute(name)),
            None => attributes.finish(constraint),
        }
    }

    /// Reads the payload of a refined unknown. Keys from a newer protocol are skipped.
    fn refined(mut self, constraint: &Type) -> Result<Value> {
        let malformed = || invalid("the refinements of an unknown value are malformed");
        let Token::Map(count) = self.token()? else { return Err(malformed()) };
        let mut refinements = Refinements::NONE;
        for _ in 0..count {
            let Token::Number(key) = self.token()? else { return Err(malformed()) };
            let Some(key @ IS_NULL..=MAX_LENGTH) = key.to_i64() else {
                self.skip_value()?;
                continue;
            };
            match (key, self.token()?) {
                (IS_NULL, Token::Bool(true)) => return Ok(Value::null(constraint.clone())),
                (IS_NULL, Token::Bool(false)) => refinements.not_null = true,
                (PREFIX, Token::Bytes(bytes)) => refinements.prefix = Some(normalize(&text(bytes)).into()),
                (LOWER_BOUND, Token::Array(2)) => refinements.lower = Some(self.bound().ok_or_else(malformed)?),
                (UPPER_BOUND, Token::Array(2)) => refinements.upper = Some(self.bound().ok_or_else(malformed)?),
                (MIN_LENGTH, Token::Number(length)) => {
                    refinements.min_length = length.to_usize().ok_or_else(malformed)?
                }
                (MAX_LENGTH, Token::Number(length)) => refinements.max_length = length.to_usize(),
                _ => return Err(malformed()),
            }
        }
        Ok(Value::unknown(constraint.clone()).refine(refinements))
    }

    fn bound(&mut self) -> Option<Bound> {
        let value = match self.token().ok()? {
            Token::Number(number) => number,
            Token::Bytes(bytes) => Number::parse(&text(bytes)).ok()?,
            _ => return None,
        };
        if let Token::Bool(inclusive) = self.token().ok()? { Some(Bound { value, inclusive }) } else { None }
    }
}
