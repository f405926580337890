//! The key providers. Each makes one new key for a run, and stores beside the data what is needed to make it again.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::sync::Arc;

use aws_lc_rs::pbkdf2;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use oxisol_model::BlockSchema;
use oxisol_net::aws::{self, Aws};
use oxisol_net::google::KmsKey;
use oxisol_net::{Arguments, block_on, optional_arguments as optional};
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::openbao::OpenBao;
use crate::Result;

const SHORTEST_PASSPHRASE: usize = 16;
const FEWEST_ITERATIONS: u32 = 200_000;
/// These keep damaged metadata from taking minutes or gigabytes.
const MOST_ITERATIONS: u32 = 100_000_000;
const LONGEST_KEY: u32 = 1024;

/// JSON, by the name of the provider that wrote it.
pub(super) type Metadata = BTreeMap<String, Vec<u8>>;
pub(super) type Key = Vec<u8>;

pub(super) struct KeyProvider {
    /// In the metadata.
    name: String,
    source: Source,
    sealing: Mutex<Option<(Key, Metadata)>>,
    /// By their metadata. Making a key is slow by design.
    known: Mutex<HashMap<Vec<u8>, Key>>,
}

enum Source {
    Pbkdf2 { secret: Secret, salt_length: u32, derivation: Derivation },
    AwsKms { aws: Box<Aws>, key_id: String, key_spec: String, context: BTreeMap<String, String> },
    GcpKms { kms: Box<KmsKey>, key_length: u32, associated: Vec<u8> },
    OpenBao(Box<OpenBao>),
}

enum Secret {
    Passphrase(String),
    Chain(Arc<KeyProvider>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Derivation {
    salt: String,
    iterations: u32,
    hash_function: String,
    key_length: u32,
}

/// The arguments that are plain values.
pub(super) fn schema(kind: &str) -> Option<BlockSchema> {
    let members = match kind {
        "pbkdf2" => [
            optional(Type::String, "passphrase hash_function"),
            optional(Type::Number, "key_length iterations salt_length"),
            Vec::new(),
        ],
        "aws_kms" => [
            aws::members(),
            optional(Type::String, "kms_key_id key_spec"),
            optional(Type::map(Type::String), "encryption_context"),
        ],
        "gcp_kms" => [
            optional(
                Type::String,
                "kms_encryption_key additional_authenticated_data credentials access_token impersonate_service_account",
            ),
            optional(Type::Number, "key_length"),
            optional(Type::list(Type::String), "impersonate_service_account_delegates"),
        ],
        "openbao" => [
            optional(Type::String, "address token key_name transit_engine_path associated_data"),
            optional(Type::Number, "key_length"),
            Vec::new(),
        ],
        _ => return None,
    };
    Some(BlockSchema::new([members.concat(), optional(Type::String, "encrypted_metadata_alias")].concat()))
}

pub(super) fn random(bytes: &mut [u8]) -> Result<()> {
    aws_lc_rs::rand::fill(bytes).map_err(|_| Diagnostic::error("Cannot encrypt", "The system gave no random bytes."))
}

/// The bytes that an argument gives in Base64. They are empty if it is not set.
pub(super) fn base64_argument(arguments: &Arguments, name: &str) -> Result<Vec<u8>> {
    let text = arguments.text(name, &[]).unwrap_or_default();
    BASE64.decode(text).map_err(|_| arguments.invalid(name, "must be in Base64"))
}

impl KeyProvider {
    /// `arguments` belong to `key_provider.TYPE.NAME`.
    pub(super) fn new(kind: &str, arguments: &Arguments, chain: Option<Arc<Self>>) -> Result<Self> {
        let source = match kind {
            "pbkdf2" => pbkdf2_source(arguments, chain)?,
            "gcp_kms" => gcp_kms_source(arguments)?,
            "openbao" => Source::OpenBao(OpenBao::new(arguments)?.into()),
            _ => Source::AwsKms {
                key_id: arguments.required("kms_key_id", &[])?,
                key_spec: arguments.required("key_spec", &[])?,
                aws: Aws::new(arguments)?.into(),
                context: arguments.map("encryption_context"),
            },
        };
        let name = arguments.text("encrypted_metadata_alias", &[]).unwrap_or(arguments.owner.clone());
        Ok(Self { name, source, sealing: Mutex::default(), known: Mutex::default() })
    }

    pub(super) fn for_sealing(&self) -> Result<(Key, Metadata)> {
        let mut sealing = self.sealing.lock();
        if let Some(made) = &*sealing {
            return Ok(made.clone());
        }
        let (key, own, mut metadata) = match &self.source {
            Source::Pbkdf2 { secret, salt_length, derivation } => {
                let (secret, metadata) = match secret {
                    Secret::Passphrase(text) => (text.as_bytes().to_vec(), Metadata::new()),
                    Secret::Chain(provider) => provider.for_sealing()?,
                };
                let mut salt = vec![0; *salt_length as usize];
                random(&mut salt)?;
                let derivation = Derivation { salt: BASE64.encode(salt), ..derivation.clone() };
                (derivation.derive(&secret).ok_or_else(|| self.damaged())?, json!(derivation), metadata)
            }
            Source::AwsKms { aws, key_id, key_spec, context } => {
                let input = json!({ "KeyId": key_id, "KeySpec": key_spec, "EncryptionContext": context });
                let response = block_on(aws.call("kms", "TrentService.GenerateDataKey", &input))?.success()?;
                let key = BASE64.decode(response.json_text("/Plaintext")?).map_err(|_| response.malformed("key"))?;
                (key, json!({ "ciphertext_blob": response.json_text("/CiphertextBlob")? }), Metadata::new())
            }
            Source::GcpKms { kms, key_length, associated } => {
                let mut key = vec![0; *key_length as usize];
                random(&mut key)?;
                let ciphertext = block_on(kms.encrypt(&key, associated))?;
                (key, json!({ "ciphertext": BASE64.encode(ciphertext) }), Metadata::new())
            }
            Source::OpenBao(server) => {
                let (key, wrapped) = server.generate()?;
                (key, json!(wrapped), Metadata::new())
            }
        };
        let own = own.to_string().into_bytes();
        self.known.lock().insert(own.clone(), key.clone());
        metadata.insert(self.name.clone(), own);
        Ok(sealing.insert((key, metadata)).clone())
    }

    pub(super) fn for_opening(&self, metadata: &Metadata) -> Result<Key> {
        let own = metadata.get(&self.name).ok_or_else(|| {
            let names = metadata.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Diagnostic::error("Cannot decrypt", format!("the key came from {names}, not from {}.", self.name))
        })?;
        if let Some(key) = self.known.lock().get(own) {
            return Ok(key.clone());
        }
        let key = match &self.source {
            Source::Pbkdf2 { secret, .. } => {
                let secret = match secret {
                    Secret::Passphrase(text) => text.as_bytes().to_vec(),
                    Secret::Chain(provider) => provider.for_opening(metadata)?,
                };
                serde_json::from_slice::<Derivation>(own).ok().and_then(|derivation| derivation.derive(&secret))
            }
            Source::AwsKms { aws, key_id, context, .. } => {
                let own: serde_json::Value = serde_json::from_slice(own).map_err(|_| self.damaged())?;
                let input =
                    json!({ "KeyId": key_id, "CiphertextBlob": own["ciphertext_blob"], "EncryptionContext": context });
                let response = block_on(aws.call("kms", "TrentService.Decrypt", &input))?.success()?;
                BASE64.decode(response.json_text("/Plaintext")?).ok()
            }
            Source::GcpKms { kms, associated, .. } => {
                let own: serde_json::Value = serde_json::from_slice(own).map_err(|_| self.damaged())?;
                let ciphertext = own["ciphertext"].as_str().and_then(|text| BASE64.decode(text).ok());
                Some(block_on(kms.decrypt(&ciphertext.ok_or_else(|| self.damaged())?, associated))?)
            }
            Source::OpenBao(server) => Some(server.open(&serde_json::from_slice(own).map_err(|_| self.damaged())?)?),
        };
        let key = key.ok_or_else(|| self.damaged())?;
        self.known.lock().insert(own.clone(), key.clone());
        Ok(key)
    }

    fn damaged(&self) -> Diagnostic {
        Diagnostic::error("Cannot make the key", format!("the metadata of {} is damaged.", self.name))
    }
}

fn gcp_kms_source(arguments: &Arguments) -> Result<Source> {
    let key_length = arguments.number("key_length", &[], 0)?;
    if !(1..=LONGEST_KEY).contains(&key_length) {
        return Err(arguments.invalid("key_length", &format!("must be set, and lie between 1 and {LONGEST_KEY}")));
    }
    let associated = base64_argument(arguments, "additional_authenticated_data")?;
    Ok(Source::GcpKms { kms: KmsKey::new(arguments)?.into(), key_length, associated })
}

fn pbkdf2_source(arguments: &Arguments, chain: Option<Arc<KeyProvider>>) -> Result<Source> {
    let secret = match (arguments.text("passphrase", &[]), chain) {
        (Some(text), None) if text.len() >= SHORTEST_PASSPHRASE => Secret::Passphrase(text),
        (None, Some(provider)) => Secret::Chain(provider),
        (Some(_), Some(_)) => return Err(arguments.invalid("passphrase", "cannot be set with \"chain\"")),
        _ => {
            return Err(arguments.invalid("passphrase", &format!("must have {SHORTEST_PASSPHRASE} characters or more")));
        }
    };
    let within = |name, default, least, most| match arguments.number(name, &[], default)? {
        number if (least..=most).contains(&number) => Ok(number),
        _ => Err(arguments.invalid(name, &format!("must lie between {least} and {most}"))),
    };
    let derivation = Derivation {
        salt: String::new(),
        iterations: within("iterations", 600_000, FEWEST_ITERATIONS, MOST_ITERATIONS)?,
        hash_function: arguments.text("hash_function", &[]).unwrap_or("sha512".into()),
        key_length: within("key_length", 32, 1, LONGEST_KEY)?,
    };
    if derivation.algorithm().is_none() {
        return Err(arguments.invalid("hash_function", "must be \"sha256\" or \"sha512\""));
    }
    Ok(Source::Pbkdf2 { secret, salt_length: within("salt_length", 32, 1, LONGEST_KEY)?, derivation })
}

impl Derivation {
    fn algorithm(&self) -> Option<pbkdf2::Algorithm> {
        match self.hash_function.as_str() {
            "sha256" => Some(pbkdf2::PBKDF2_HMAC_SHA256),
            "sha512" => Some(pbkdf2::PBKDF2_HMAC_SHA512),
            _ => None,
        }
    }

    fn derive(&self, secret: &[u8]) -> Option<Key> {
        let iterations = NonZeroU32::new(self.iterations).filter(|count| count.get() <= MOST_ITERATIONS)?;
        if !(1..=LONGEST_KEY).contains(&self.key_length) {
            return None;
        }
        let mut key = vec![0; self.key_length as usize];
        pbkdf2::derive(self.algorithm()?, iterations, &BASE64.decode(&self.salt).ok()?, secret, &mut key);
        Some(key)
    }
}
