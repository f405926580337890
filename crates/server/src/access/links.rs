//! Addresses that carry their own permission, since clients upload and read logs without their token.

use std::time::Duration;

use aws_lc_rs::hmac;
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::store::{Db, Keys, random_text};

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Configuration,
    State,
    JsonState,
    Log,
    PolicySet,
    ModuleUpload,
    ModuleDownload,
}

pub(crate) struct Links(hmac::Key);

impl Purpose {
    fn path(self) -> &'static str {
        match self {
            Self::Configuration => "uploads/configuration",
            Self::State => "uploads/state",
            Self::JsonState => "uploads/json-state",
            Self::Log => "logs",
            Self::PolicySet => "uploads/policy-set",
            Self::ModuleUpload => "uploads/module",
            Self::ModuleDownload => "downloads/module",
        }
    }

    fn lifetime(self) -> Duration {
        // A client reads all of a long apply's log from one address.
        Duration::from_hours(if matches!(self, Self::Log) { 25 } else { 1 })
    }
}

impl Links {
    pub(crate) async fn load(db: &Db, keys: &Keys) -> Result<Self> {
        let secret = keys.secret(db, "links", || Ok(random_text(52).into_bytes())).await?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &secret)))
    }

    /// The permission is in the path, because clients overwrite the query.
    pub(crate) fn url(&self, base: &str, purpose: Purpose, id: &str) -> String {
        let signed = format!("{}/{id}.{}", purpose.path(), (Timestamp::now() + purpose.lifetime()).as_second());
        format!("{base}/api/{signed}.{}", hex::encode(hmac::sign(&self.0, signed.as_bytes())))
    }

    /// The id that the last segment of such an address opens.
    pub(crate) fn open<'a>(&self, purpose: Purpose, segment: &'a str) -> Result<&'a str> {
        self.verify(purpose, segment).ok_or_else(Error::not_found)
    }

    /// The segment is `ID.END.SIGNATURE`.
    fn verify<'a>(&self, purpose: Purpose, segment: &'a str) -> Option<&'a str> {
        let (claim, signature) = segment.rsplit_once('.')?;
        let signed = format!("{}/{claim}", purpose.path());
        hmac::verify(&self.0, signed.as_bytes(), &hex::decode(signature).ok()?).ok()?;
        let (id, end) = claim.split_once('.')?;
        if end.parse::<i64>().ok()? > Timestamp::now().as_second() { Some(id) } else { None }
    }
}
