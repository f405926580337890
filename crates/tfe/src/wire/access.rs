//! Users, teams, their roles and their tokens.

use serde::{Deserialize, Serialize};

use super::{MaybeKnown, Resource, Time, ToMany, ToOne, lenient_structs};
use crate::words;

pub type User = Resource<UserAttributes>;
pub type Team = Resource<TeamAttributes, TeamRelationships>;
/// Of the type `team-workspaces` or `team-projects`.
pub type TeamAccess = Resource<TeamAccessAttributes, TeamAccessRelationships>;
pub type Token = Resource<TokenAttributes, TokenRelationships>;

words! {
    /// Who sees a team, beside its members and the owners.
    pub enum Visibility {
        Secret = "secret",
        Organization = "organization",
    }
}

lenient_structs! {
    /// The account behind a team's or an organization's token has only a name.
    pub struct UserAttributes {
        pub username: String,
        pub is_service_account: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub email: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub is_admin: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub is_site_admin: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub is_suspended: Option<bool>,
        /// Only in the answer that makes the invitation.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub invitation_url: Option<String>,
    }

    pub struct NewUser {
        pub username: String,
        pub email: String,
    }

    pub struct TeamAttributes {
        pub name: String,
        pub visibility: MaybeKnown<Visibility>,
        pub users_count: usize,
        pub organization_access: OrganizationAccess,
        pub permissions: TeamPermissions,
    }

    pub struct TeamPermissions {
        pub can_update_membership: bool,
        pub can_destroy: bool,
    }

    pub struct TeamRelationships {
        pub organization: ToOne,
        pub users: ToMany,
    }

    pub struct TeamAccessAttributes {
        /// The role's name.
        pub access: String,
    }

    pub struct TeamAccessRelationships {
        pub team: ToOne,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub project: Option<ToOne>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workspace: Option<ToOne>,
    }

    pub struct TokenAttributes {
        pub description: String,
        /// The secret, only in the answer that makes the token.
        pub token: Option<String>,
        pub created_at: Time,
        pub last_used_at: Option<Time>,
        pub expired_at: Option<Time>,
    }

    pub struct TokenRelationships {
        pub team: ToOne,
    }

    pub struct NewToken {
        pub description: String,
        /// As text, so that the server can refuse a time that is malformed.
        pub expired_at: Option<String>,
    }
}

/// What a team may do anywhere in its organization.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct OrganizationAccess {
    pub read_workspaces: bool,
    /// Only told back. Reading projects comes with reading workspaces.
    pub read_projects: bool,
    pub manage_workspaces: bool,
    pub manage_projects: bool,
}
