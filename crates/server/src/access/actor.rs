//! From a token to who holds it.

use super::tokens::{self, Holder};
use crate::App;
use crate::error::{Error, Result};
use crate::store::{Db, Job, Organization, Team, TokenKind, User, Workspace, sql};

#[derive(Clone)]
pub(crate) struct Actor {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) identity: Identity,
}

#[derive(Clone)]
pub(crate) enum Identity {
    /// The holder of `OXISOL_ADMIN_TOKEN`, which is stored nowhere.
    Operator,
    User(User),
    Team(Team),
    Organization,
    /// A job's engine and providers.
    Run {
        organization_id: String,
        workspace_id: String,
    },
}

impl From<User> for Actor {
    fn from(user: User) -> Self {
        Self { id: user.id.clone(), name: user.name.clone(), identity: Identity::User(user) }
    }
}

impl Actor {
    pub(crate) async fn authenticate(app: &App, secret: &str, kind: TokenKind) -> Result<Self> {
        let db = &app.db;
        let hash = tokens::hash(secret);
        if kind == TokenKind::Api && app.admin_token_hash.as_ref() == Some(&hash) {
            return Ok(Self { id: "user-operator".into(), name: "operator".into(), identity: Identity::Operator });
        }
        match tokens::find(db, secret, kind).await? {
            Some(token) => Self::of_holder(db, Holder::of(&token)).await,
            None if kind == TokenKind::Api => Self::of_run(db, &hash).await,
            None => Err(Error::unauthenticated()),
        }
    }

    async fn of_holder(db: &Db, holder: Holder) -> Result<Self> {
        match holder {
            Holder::User(id) => {
                let user: User = db.get(&id).await?;
                if user.is_suspended { Err(Error::unauthenticated()) } else { Ok(user.into()) }
            }
            Holder::Team(id) => {
                let team: Team = db.get(&id).await?;
                Ok(Self { id, name: format!("team {}", team.name), identity: Identity::Team(team) })
            }
            Holder::Organization(id) => {
                let Organization { name, .. } = db.get(&id).await?;
                Ok(Self { id, name: format!("organization {name}"), identity: Identity::Organization })
            }
            Holder::Pool(_) | Holder::Nobody => Err(Error::unauthenticated()),
        }
    }

    /// A run's token is kept with its job, and so ends with it.
    async fn of_run(db: &Db, token_hash: &str) -> Result<Self> {
        let job = db.find::<Job>(sql!("WHERE api_token_hash = ?", token_hash)).await?;
        let job = job.ok_or_else(Error::unauthenticated)?;
        let Workspace { id: workspace_id, organization_id, .. } = db.get(&job.workspace_id).await?;
        let identity = Identity::Run { organization_id, workspace_id };
        Ok(Self { id: job.run_id.clone(), name: job.run_id, identity })
    }

    pub(crate) fn user(&self) -> Option<&User> {
        if let Identity::User(user) = &self.identity { Some(user) } else { None }
    }

    pub(crate) fn is_administrator(&self) -> bool {
        matches!(self.identity, Identity::Operator | Identity::User(User { is_administrator: true, .. }))
    }
}
