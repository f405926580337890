//! The line that a provider prints to say where it listens.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use oxisol_context::Context;

use crate::wire::Protocol;

/// The environment variable, and its value, by which a provider knows that an engine started it.
pub const MAGIC_COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Address {
    Unix(PathBuf),
    Tcp(String),
}

impl Address {
    pub(crate) fn new(network: &str, address: &str) -> Result<Self, String> {
        match network {
            "unix" => Ok(Self::Unix(address.into())),
            "tcp" => Ok(Self::Tcp(address.into())),
            _ => Err(format!("it listens on a network of type {network:?}, not \"unix\" or \"tcp\"")),
        }
    }

    /// A provider may name its socket from the folder that it runs in.
    pub(crate) fn resolve(self, context: &Context) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(context.resolve(path)),
            Self::Tcp(_) => self,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Endpoint {
    pub protocol: Protocol,
    pub address: Address,
    /// In DER. Without one the connection is not encrypted.
    pub certificate: Option<Vec<u8>>,
}

impl Endpoint {
    /// Reads `1|PROTOCOL|NETWORK|ADDRESS|grpc|CERTIFICATE`.
    pub(crate) fn parse(line: &str) -> Result<Self, String> {
        let line = line.trim();
        let ["1", version, network, address, ref rest @ ..] = line.split('|').collect::<Vec<_>>()[..] else {
            return Err(format!("it printed {line:?} in place of a provider's handshake"));
        };
        let protocol = Protocol::parse(version)?;
        if rest.first() != Some(&"grpc") {
            return Err("it does not speak gRPC".into());
        }
        let encoded = rest.get(1).filter(|encoded| !encoded.is_empty());
        let certificate = encoded
            .map(|encoded| STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')))
            .transpose()
            .map_err(|error| format!("the certificate in its handshake is not base64: {error}"))?;
        Ok(Self { protocol, address: Address::new(network, address)?, certificate })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_handshakes() {
        let unix = || Address::Unix("/tmp/p".into());
        for (line, protocol, address, certificate) in [
            ("1|5|unix|/tmp/p|grpc|AQI\n", Protocol::V5, unix(), Some(vec![1, 2])),
            ("1|6|unix|/tmp/p|grpc|AQI=|true\r\n", Protocol::V6, unix(), Some(vec![1, 2])),
            ("1|6|tcp|127.0.0.1:9|grpc|", Protocol::V6, Address::Tcp("127.0.0.1:9".into()), None),
        ] {
            assert_eq!(Endpoint::parse(line), Ok(Endpoint { protocol, address, certificate }));
        }
    }

    #[test]
    fn refuses_other_lines() {
        for (line, expected) in [
            ("hello", "printed \"hello\""),
            ("1|4|unix|/tmp/p|netrpc", "protocol 4"),
            ("1|5|unix|/tmp/p", "gRPC"),
            ("1|5|pipe|p|grpc", "\"pipe\""),
            ("1|5|unix|/tmp/p|grpc|!", "base64"),
        ] {
            let error = Endpoint::parse(line).unwrap_err();
            assert!(error.contains(expected), "{line}: {error}");
        }
    }
}
