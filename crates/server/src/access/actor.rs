//! From a token to who holds it.

use super::tokens;
use crate::App;
use crate::error::{Error, Result};
use crate::store::{Job, Organization, Team, TokenKind, User, Workspace, sql};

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
        let (db, hash) = (&app.db, tokens::hash(secret));
        if kind == TokenKind::Api && app.admin_token_hash.as_ref() == Some(&hash) {
            return Ok(Self { id: "user-operator".into(), name: "operator".into(), identity: Identity::Operator });
        }
        let Some(token) = tokens::find(db, secret, kind).await? else {
            let job = db.find::<Job>(sql!("WHERE api_token_hash = ?", hash)).await?;
            let job = job.filter(|_| kind == TokenKind::Api).ok_or_else(Error::unauthenticated)?;
            let Workspace { id: workspace_id, organization_id, .. } = db.get(&job.workspace_id).await?;
            let identity = Identity::Run { organization_id, workspace_id };
            return Ok(Self { id: job.run_id.clone(), name: job.run_id, identity });
        };
        if let Some(id) = token.user_id {
            let user: User = db.get(&id).await?;
            return if user.is_suspended { Err(Error::unauthenticated()) } else { Ok(user.into()) };
        }
        if let Some(id) = token.team_id {
            let team: Team = db.get(&id).await?;
            return Ok(Self { id, name: format!("team {}", team.name), identity: Identity::Team(team) });
        }
        let Organization { id, name, .. } = db.get(&token.organization_id.ok_or_else(Error::unauthenticated)?).await?;
        Ok(Self { id, name: format!("organization {name}"), identity: Identity::Organization })
    }

    pub(crate) fn user(&self) -> Option<&User> {
        if let Identity::User(user) = &self.identity { Some(user) } else { None }
    }

    pub(crate) fn is_administrator(&self) -> bool {
        matches!(self.identity, Identity::Operator | Identity::User(User { is_administrator: true, .. }))
    }
}
