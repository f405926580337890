//! Encryption at rest. Data keys seal the data with AES-256-GCM, and lie in the database sealed by the master key.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use oxisol_context::Context;
use tempfile::NamedTempFile;

use super::{DataKey, Db, Secret, sql};
use crate::error::{Error, Result};

type Key = [u8; 32];

/// Each message has a key of its own, derived from a salt, so that no number of messages wears a data key out.
const SALT: usize = 24;

/// The one secret that the database does not hold.
#[derive(Clone)]
pub struct MasterKey(Key);

impl MasterKey {
    /// From 64 hexadecimal digits.
    pub fn parse(text: &str) -> Result<Self> {
        let key = hex::decode(text.trim_start_matches('\u{feff}').trim()).ok().and_then(|key| key.try_into().ok());
        key.map(Self).ok_or_else(|| Error::internal("A key is 64 hexadecimal digits, as from `openssl rand -hex 32`."))
    }

    /// Reads the file. With `may_create`, a missing one is made first.
    pub(crate) fn from_file(context: &Context, file: &Path, may_create: bool) -> Result<Self> {
        let failed = |error| Error::internal(format!("Cannot use the key file {}: {error}.", file.display()));
        let path = context.resolve(file);
        if may_create && !path.exists() {
            match create_key_file(&path) {
                // Another replica was quicker.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => created.map_err(failed)?,
            }
        }
        Self::parse(&fs::read_to_string(&path).map_err(failed)?)
    }

    fn wrap(&self, number: i64, key: &Key) -> Result<DataKey> {
        Ok(DataKey { id: number, sealed: seal(&self.0, &format!("key {number}"), Vec::new(), key)? })
    }

    fn unwrap(&self, stored: &DataKey) -> Result<Key> {
        let key = open(&self.0, &format!("key {}", stored.id), &stored.sealed).and_then(|key| key.try_into().ok());
        key.ok_or_else(|| Error::internal("The key is not the one that this database was encrypted with."))
    }
}

/// The file appears whole or not at all, and is on the disk before anything is sealed with its key.
fn create_key_file(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", hex::encode(random::<32>()))?;
    oxisol_os::sync(file.as_file())?;
    file.persist_noclobber(path)?;
    oxisol_os::sync(&File::open(folder)?)
}

/// The data keys, by their numbers.
pub(crate) struct Keys(BTreeMap<i64, Key>);

impl Keys {
    /// Makes the first data key of a new database.
    pub(crate) async fn load(db: &Db, master: &MasterKey) -> Result<Self> {
        db.insert_if_new(&master.wrap(1, &random())?).await?;
        Self::read(db, master).await
    }

    pub(crate) async fn read(db: &Db, master: &MasterKey) -> Result<Self> {
        let stored: Vec<DataKey> = db.all(sql!("")).await?;
        if stored.is_empty() {
            return Err(Error::internal("The database holds no server's data."));
        }
        stored.iter().map(|key| Ok((key.id, master.unwrap(key)?))).collect::<Result<_>>().map(Self)
    }

    /// False after a rotation.
    pub(crate) async fn are_current(&self, db: &Db) -> Result<bool> {
        Ok(db.count::<DataKey>(sql!("")).await? == self.0.len() as i64)
    }

    /// Puts the data keys under `master`, and adds one for all that is sealed from now on.
    pub(crate) async fn rotate(&self, db: &Db, master: &MasterKey) -> Result<()> {
        let transaction = db.begin().await?;
        transaction.insert(&master.wrap(self.newest().0 + 1, &random())?).await?;
        for (number, key) in &self.0 {
            transaction.update(&master.wrap(*number, key)?).await?;
        }
        transaction.commit().await
    }

    fn newest(&self) -> (i64, Key) {
        self.0.last_key_value().map(|(number, key)| (*number, *key)).expect("`read` finds a key")
    }

    /// `place` names where the result is kept, and it opens nowhere else.
    pub(crate) fn seal(&self, place: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let (number, key) = self.newest();
        seal(&key, place, number.to_be_bytes().into(), plain)
    }

    pub(crate) fn open(&self, place: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let opened = sealed
            .split_first_chunk()
            .and_then(|(number, rest)| self.0.get(&i64::from_be_bytes(*number)).and_then(|key| open(key, place, rest)));
        opened.ok_or_else(|| Error::internal(format!("{place} is damaged, or the key was rotated since the start.")))
    }

    /// A secret that all replicas share. The first to need it makes it.
    pub(crate) async fn secret(&self, db: &Db, name: &str, make: fn() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if db.count::<Secret>(sql!("WHERE id = ?", name)).await? == 0 {
            let made = tokio::task::spawn_blocking(make).await??;
            db.insert_if_new(&Secret { id: name.into(), sealed: self.seal(name, &made)? }).await?;
        }
        self.open(name, &db.get::<Secret>(name).await?.sealed)
    }
}

/// A key that the server does not keep. Only a request that brings the same secret again opens what it sealed.
pub(crate) struct PassingKey(Key);

impl PassingKey {
    const PLACE: &str = "passing";

    pub(crate) fn derive(secret: &[u8]) -> Self {
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, Self::PLACE.as_bytes()), secret);
        Self(derived.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }

    /// Names the key, and tells nothing about it.
    pub(crate) fn id(&self) -> String {
        hex::encode(digest(&SHA256, &self.0))
    }

    pub(crate) fn seal(&self, plain: &[u8]) -> Result<Vec<u8>> {
        seal(&self.0, Self::PLACE, Vec::new(), plain)
    }

    pub(crate) fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        open(&self.0, Self::PLACE, sealed)
    }
}

fn cipher(key: &Key, salt: &[u8]) -> Option<(LessSafeKey, Nonce)> {
    let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), salt);
    let key = UnboundKey::new(&AES_256_GCM, derived.as_ref()).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN])))
}

/// Appends the salt, the ciphertext and its tag to `sealed`.
fn seal(key: &Key, place: &str, mut sealed: Vec<u8>, plain: &[u8]) -> Result<Vec<u8>> {
    let salt = random::<SALT>();
    sealed.reserve_exact(SALT + plain.len() + AES_256_GCM.tag_len());
    sealed.extend(salt);
    let start = sealed.len();
    sealed.extend(plain);
    let tag = cipher(key, &salt)
        .and_then(|(key, nonce)| key.seal_in_place_separate_tag(nonce, Aad::from(place), &mut sealed[start..]).ok());
    sealed.extend(tag.ok_or_else(|| Error::internal("Encryption failed."))?.as_ref());
    Ok(sealed)
}

fn open(key: &Key, place: &str, sealed: &[u8]) -> Option<Vec<u8>> {
    let (salt, rest) = sealed.split_at_checked(SALT)?;
    let (key, nonce) = cipher(key, salt)?;
    let mut plain = rest.to_vec();
    let length = key.open_in_place(nonce, Aad::from(place), &mut plain).ok()?.len();
    plain.truncate(length);
    Some(plain)
}

fn random<const LENGTH: usize>() -> [u8; LENGTH] {
    let mut bytes = [0; LENGTH];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

/// Lower-case letters and digits that cannot be guessed, with five bits in each.
pub(crate) fn random_text(length: usize) -> String {
    const LETTERS: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";
    let bytes = std::iter::repeat_with(random::<32>).flatten();
    bytes.take(length).map(|byte| char::from(LETTERS[usize::from(byte % 32)])).collect()
}
