//! Tokens. Only their hashes are stored, and each expires.

use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp};

use crate::error::Result;
use crate::store::{Db, Organization, Pool, Team, Token, TokenKind, User, new_id, random_text, sql};

/// So that using a token is seldom a write.
const USE_PRECISION: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone)]
pub(crate) enum Holder {
    Nobody,
    User(String),
    Team(String),
    Pool(String),
    Organization(String),
}

impl Holder {
    pub(crate) fn of(token: &Token) -> Self {
        match token {
            Token { user_id: Some(id), .. } => Self::User(id.clone()),
            Token { team_id: Some(id), .. } => Self::Team(id.clone()),
            Token { pool_id: Some(id), .. } => Self::Pool(id.clone()),
            Token { organization_id: Some(id), .. } => Self::Organization(id.clone()),
            _ => Self::Nobody,
        }
    }

    /// Its kind and its name.
    pub(crate) async fn describe(&self, db: &Db) -> Result<String> {
        Ok(match self {
            Self::Nobody => "nobody".into(),
            Self::User(id) => format!("user {}", db.get::<User>(id).await?.name),
            Self::Team(id) => db.get::<Team>(id).await?.actor_name(),
            Self::Pool(id) => format!("pool {}", db.get::<Pool>(id).await?.name),
            Self::Organization(id) => format!("organization {}", db.get::<Organization>(id).await?.name),
        })
    }
}

/// A new token, and the secret that is never seen again.
pub(crate) struct Issued {
    pub(crate) token: Token,
    pub(crate) secret: String,
}

/// The prefix lets scanners recognise a leaked one.
pub(crate) fn new_secret() -> String {
    format!("oxisol.{}", random_text(52))
}

/// A secret is random, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> String {
    hex::encode(digest(&SHA256, secret.as_bytes()))
}

pub(crate) async fn issue(
    db: &Db,
    kind: TokenKind,
    holder: Holder,
    description: &str,
    expires_at: Timestamp,
) -> Result<Issued> {
    let secret = new_secret();
    let mut token = Token {
        id: new_id("at"),
        hash: hash(&secret),
        kind,
        user_id: None,
        team_id: None,
        pool_id: None,
        organization_id: None,
        description: description.into(),
        created_at: Timestamp::now(),
        last_used_at: None,
        expires_at,
        maker_id: String::new(),
        maker_name: String::new(),
    };
    match holder {
        Holder::Nobody => {}
        Holder::User(id) => token.user_id = Some(id),
        Holder::Team(id) => token.team_id = Some(id),
        Holder::Pool(id) => token.pool_id = Some(id),
        Holder::Organization(id) => token.organization_id = Some(id),
    }
    db.insert(&token).await?;
    Ok(Issued { token, secret })
}

/// The token of this kind, unless it has expired.
pub(crate) async fn find(db: &Db, secret: &str, kind: TokenKind) -> Result<Option<Token>> {
    let now = Timestamp::now();
    let valid = sql!("WHERE hash = ? AND kind = ? AND expires_at > ?", hash(secret), kind, now);
    let Some(token) = db.find::<Token>(valid).await? else { return Ok(None) };
    if token.last_used_at.is_none_or(|last_use| last_use + USE_PRECISION < now) {
        db.execute(sql!("UPDATE tokens SET last_used_at = ? WHERE id = ?", now, token.id)).await?;
    }
    Ok(Some(token))
}
