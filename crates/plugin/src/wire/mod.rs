//! The messages of the plugin protocols, declared once wherever versions 5 and 6 agree.
//!
//! They are public only so that the project's test provider can speak the other side. Fields that Oxisol does not use
//! are left out. Messages with values hold secrets in the clear, and must not be printed.

mod calls;
mod schema;

use bytes::{Buf, BufMut, Bytes, BytesMut};
pub use calls::*;
use prost::Message;
pub use schema::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5 = 5,
    V6 = 6,
}

impl Protocol {
    pub fn parse(version: &str) -> Result<Self, String> {
        match version {
            "5" => Ok(Self::V5),
            "6" => Ok(Self::V6),
            _ => Err(format!("it speaks plugin protocol {version}, and only 5 and 6 are supported")),
        }
    }
}

macro_rules! methods {
    ($($method:ident = $five:literal / $six:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            Shutdown,
            StreamStdio,
            $($method,)*
        }

        impl Method {
            pub const ALL: &[Self] = &[Self::Shutdown, Self::StreamStdio, $(Self::$method,)*];

            pub fn uri(self, protocol: Protocol) -> &'static str {
                match (self, protocol) {
                    (Self::Shutdown, _) => "http://localhost/plugin.GRPCController/Shutdown",
                    (Self::StreamStdio, _) => "http://localhost/plugin.GRPCStdio/StreamStdio",
                    $((Self::$method, Protocol::V5) => concat!("http://localhost/tfplugin5.Provider/", $five),
                    (Self::$method, Protocol::V6) => concat!("http://localhost/tfplugin6.Provider/", $six),)*
                }
            }
        }
    };
}

methods! {
    GetSchema = "GetSchema" / "GetProviderSchema",
    GetIdentitySchemas = "GetResourceIdentitySchemas" / "GetResourceIdentitySchemas",
    ValidateProvider = "PrepareProviderConfig" / "ValidateProviderConfig",
    ValidateManaged = "ValidateResourceTypeConfig" / "ValidateResourceConfig",
    ValidateData = "ValidateDataSourceConfig" / "ValidateDataResourceConfig",
    ValidateEphemeral = "ValidateEphemeralResourceConfig" / "ValidateEphemeralResourceConfig",
    ValidateList = "ValidateListResourceConfig" / "ValidateListResourceConfig",
    ValidateAction = "ValidateActionConfig" / "ValidateActionConfig",
    Configure = "Configure" / "ConfigureProvider",
    UpgradeState = "UpgradeResourceState" / "UpgradeResourceState",
    UpgradeIdentity = "UpgradeResourceIdentity" / "UpgradeResourceIdentity",
    Read = "ReadResource" / "ReadResource",
    Plan = "PlanResourceChange" / "PlanResourceChange",
    Apply = "ApplyResourceChange" / "ApplyResourceChange",
    Import = "ImportResourceState" / "ImportResourceState",
    Move = "MoveResourceState" / "MoveResourceState",
    GenerateConfig = "GenerateResourceConfig" / "GenerateResourceConfig",
    ReadData = "ReadDataSource" / "ReadDataSource",
    Open = "OpenEphemeralResource" / "OpenEphemeralResource",
    Renew = "RenewEphemeralResource" / "RenewEphemeralResource",
    Close = "CloseEphemeralResource" / "CloseEphemeralResource",
    List = "ListResource" / "ListResource",
    CallFunction = "CallFunction" / "CallFunction",
    PlanAction = "PlanAction" / "PlanAction",
    InvokeAction = "InvokeAction" / "InvokeAction",
    Stop = "Stop" / "StopProvider",
}

/// gRPC puts a flag for compression, which we never offer, and a length before each message.
const FRAME_HEADER_BYTES: usize = 5;

pub fn frame(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(FRAME_HEADER_BYTES + length);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    message.encode(&mut bytes).expect("a vector grows as needed");
    bytes.into()
}

/// Removes the first message from `buffer`, once it is whole.
pub fn take_frame(buffer: &mut BytesMut) -> Option<Bytes> {
    let length = buffer.get(1..FRAME_HEADER_BYTES)?.get_u32() as usize;
    if buffer.len() - FRAME_HEADER_BYTES < length {
        return None;
    }
    buffer.advance(FRAME_HEADER_BYTES);
    Some(buffer.split_to(length).freeze())
}
