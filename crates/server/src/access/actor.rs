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
    /// The id and the name of whoever made the token of a team or an organization, with which this actor came.
    token_maker: Option<(String, String)>,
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
        Self::new(user.id.clone(), user.name.clone(), Identity::User(user))
    }
}

impl Actor {
    fn new(id: String, name: String, identity: Identity) -> Self {
        Self { id, name, identity, token_maker: None }
    }

    pub(crate) async fn authenticate(app: &App, secret: &str, kind: TokenKind) -> Result<Self> {
        let db = &app.db;
        let hash = tokens::hash(secret);
        if kind == TokenKind::Api && app.admin_token_hash.as_ref() == Some(&hash) {
            return Ok(Self::new("user-operator".into(), "operator".into(), Identity::Operator));
        }
        match tokens::find(db, secret, kind).await? {
            Some(token) => {
                let mut actor = Self::of_holder(db, Holder::of(&token)).await?;
                if actor.user().is_none() && !token.maker_id.is_empty() {
                    actor.token_maker = Some((token.maker_id, token.maker_name));
                }
                Ok(actor)
            }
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
                Ok(Self::new(id, team.actor_name(), Identity::Team(team)))
            }
            Holder::Organization(id) => {
                let Organization { name, .. } = db.get(&id).await?;
                Ok(Self::new(id, format!("organization {name}"), Identity::Organization))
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
        Ok(Self::new(job.run_id.clone(), job.run_id, identity))
    }

    /// The id and the name of the maker of any token that this actor makes. So a leaver cannot hide a token of theirs
    /// by making it with another.
    pub(crate) fn maker(&self) -> (String, String) {
        self.token_maker.clone().unwrap_or_else(|| (self.id.clone(), self.name.clone()))
    }

    pub(crate) fn user(&self) -> Option<&User> {
        if let Identity::User(user) = &self.identity { Some(user) } else { None }
    }

    pub(crate) fn is_administrator(&self) -> bool {
        matches!(self.identity, Identity::Operator | Identity::User(User { is_administrator: true, .. }))
    }
}

impl Team {
    /// The name under which its tokens act.
    pub(crate) fn actor_name(&self) -> String {
        format!("team {}", self.name)
    }
}
