//! A provider's schemas as it encoded them, with an index that finds one without touching the rest.

use std::fs::File;

use bytes::Bytes;
use oxisol_model::{FunctionSchema, Mode, Schema};
use oxisol_value::Str;
use prost::Message;

use super::{Fetched, decode};

use crate::wire::{self, Protocol};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PartKind {
    Provider,
    Meta,
    Managed,
    Identity,
    Data,
    Ephemeral,
    List,
    Action,
    Function,
}

impl From<Mode> for PartKind {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Managed => Self::Managed,
            Mode::Data => Self::Data,
            Mode::Ephemeral => Self::Ephemeral,
            Mode::List => Self::List,
            Mode::Action => Self::Action,
        }
    }
}

#[derive(Message)]
pub(super) struct Index {
    #[prost(bool, tag = "1")]
    is_protocol_6: bool,
    #[prost(message, optional, tag = "2")]
    capabilities: Option<wire::ServerCapabilities>,
    /// Sorted by kind and name.
    #[prost(message, repeated, tag = "3")]
    parts: Vec<Part>,
}

#[derive(Message)]
struct Part {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(bytes = "bytes", tag = "2")]
    name: Bytes,
    #[prost(uint64, tag = "3")]
    offset: u64,
    #[prost(uint32, tag = "4")]
    length: u32,
    #[prost(fixed32, tag = "5")]
    checksum: u32,
}

pub(super) enum Body {
    Memory(Bytes),
    /// The file stays open, so another run may replace it meanwhile.
    File {
        file: File,
        start: u64,
    },
}

pub(crate) struct Archive {
    pub(super) index: Index,
    pub(super) body: Body,
}

impl Archive {
    /// Fails unless every schema can be decoded.
    pub(crate) fn new(Fetched { protocol, schemas, identities }: Fetched) -> Result<Self, String> {
        if let Some(error) = schemas.diagnostics.iter().chain(&identities.diagnostics).find(|item| item.is_error()) {
            return Err(format!("It reported: {}\n\n{}", error.summary, error.detail).trim_end().into());
        }
        let unnamed = |schema: Option<Bytes>| schema.map(|schema| (String::new(), schema)).into_iter().collect();
        let groups = [
            (PartKind::Provider, unnamed(schemas.provider)),
            (PartKind::Meta, unnamed(schemas.provider_meta)),
            (PartKind::Managed, schemas.resources),
            (PartKind::Identity, identities.schemas),
            (PartKind::Data, schemas.data_sources),
            (PartKind::Ephemeral, schemas.ephemeral_resources),
            (PartKind::List, schemas.list_resources),
            (PartKind::Action, schemas.actions),
            (PartKind::Function, schemas.functions),
        ];
        let mut parts = Vec::new();
        let mut body = Vec::new();
        for (kind, group) in groups {
            for (name, bytes) in group {
                let checked = match kind {
                    PartKind::Identity => decode::identity(bytes.clone()).map(drop),
                    PartKind::Function => decode::function(bytes.clone()).map(drop),
                    _ => decode_schema(kind, bytes.clone(), protocol).map(drop),
                };
                checked.map_err(|why| format!("Its description of {name:?} is not valid: {why}."))?;
                let offset = body.len() as u64;
                let length = bytes.len() as u32;
                let checksum = crc32fast::hash(&bytes);
                parts.push(Part { kind: kind as u32, name: name.into(), offset, length, checksum });
                body.extend_from_slice(&bytes);
            }
        }
        let index = Index { is_protocol_6: protocol == Protocol::V6, capabilities: schemas.capabilities, parts };
        Ok(Self { index, body: Body::Memory(body.into()) })
    }

    pub(super) fn is_protocol_6(&self) -> bool {
        self.index.is_protocol_6
    }

    pub(super) fn capabilities(&self) -> wire::ServerCapabilities {
        self.index.capabilities.unwrap_or_default()
    }

    pub(super) fn names(&self, kind: PartKind) -> Vec<Str> {
        let parts = self.index.parts.iter().filter(|part| part.kind == kind as u32);
        parts.map(|part| String::from_utf8_lossy(&part.name).into()).collect()
    }

    pub(super) fn schema(&self, kind: PartKind, name: &str) -> Result<Option<Schema>, String> {
        let Some(bytes) = self.part(kind, name)? else { return Ok(None) };
        let protocol = if self.index.is_protocol_6 { Protocol::V6 } else { Protocol::V5 };
        let mut schema = decode_schema(kind, bytes, protocol)?;
        if kind == PartKind::Managed {
            schema.identity = self.part(PartKind::Identity, name)?.map(decode::identity).transpose()?;
        }
        Ok(Some(schema))
    }

    pub(super) fn function(&self, name: &str) -> Result<Option<FunctionSchema>, String> {
        self.part(PartKind::Function, name)?.map(decode::function).transpose()
    }

    fn part(&self, kind: PartKind, name: &str) -> Result<Option<Bytes>, String> {
        let parts = &self.index.parts;
        let wanted = (kind as u32, name.as_bytes());
        let Ok(position) = parts.binary_search_by(|part| (part.kind, &part.name[..]).cmp(&wanted)) else {
            return Ok(None);
        };
        let Part { offset, length, checksum, .. } = parts[position];
        match &self.body {
            Body::Memory(body) => Ok(Some(body.slice(offset as usize..offset as usize + length as usize))),
            Body::File { file, start } => match read_at(file, start + offset, length as usize) {
                Ok(bytes) if crc32fast::hash(&bytes) == checksum => Ok(Some(bytes.into())),
                _ => Err("the cached schema is damaged".into()),
            },
        }
    }
}

fn decode_schema(kind: PartKind, bytes: Bytes, protocol: Protocol) -> Result<Schema, String> {
    let bytes = if kind == PartKind::Action { decode::message::<wire::ActionSchema>(bytes)?.schema } else { bytes };
    decode::schema(bytes, protocol)
}

pub(super) fn read_at(file: &File, offset: u64, length: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    oxisol_os::read_at(file, &mut bytes, offset)?;
    Ok(bytes)
}
