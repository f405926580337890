//! The parts of JSON:API that all resources share.

use jiff::Timestamp;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use super::{MaybeKnown, lenient_structs, or_default};
use crate::words;

pub const MEDIA_TYPE: &str = "application/vnd.api+json";

words! {
    pub enum ResourceType {
        AgentPools = "agent-pools",
        Applies = "applies",
        AssessmentResults = "assessment-results",
        AuditEvents = "audit-events",
        AuthenticationTokens = "authentication-tokens",
        ConfigurationVersions = "configuration-versions",
        EffectiveTagBindings = "effective-tag-bindings",
        EntitlementSets = "entitlement-sets",
        IngressAttributes = "ingress-attributes",
        NotificationConfigurations = "notification-configurations",
        OauthClients = "oauth-clients",
        OauthTokens = "oauth-tokens",
        OrganizationCapacity = "organization-capacity",
        Organizations = "organizations",
        Plans = "plans",
        Policies = "policies",
        PolicyEvaluations = "policy-evaluations",
        PolicySetOutcomes = "policy-set-outcomes",
        PolicySetVersions = "policy-set-versions",
        PolicySets = "policy-sets",
        Projects = "projects",
        RegistryModuleVersions = "registry-module-versions",
        RegistryModules = "registry-modules",
        Resources = "resources",
        RunEvents = "run-events",
        RunTriggers = "run-triggers",
        Runs = "runs",
        StateVersionOutputs = "state-version-outputs",
        WorkspaceOutputs = "workspace-outputs",
        StateVersions = "state-versions",
        TagBindings = "tag-bindings",
        Tags = "tags",
        TaskStages = "task-stages",
        TeamProjects = "team-projects",
        TeamWorkspaces = "team-workspaces",
        Teams = "teams",
        Users = "users",
        VariableSets = "varsets",
        VariableSources = "variable-sources",
        Variables = "vars",
        VcsRevisions = "vcs-revisions",
        Workspaces = "workspaces",
    }
}

/// The body of a request or an answer. Its data is one resource, or a list of them.
#[derive(Serialize, Deserialize)]
pub struct Document<Data> {
    pub data: Data,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Meta>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub included: Vec<Included>,
}

impl<Data> Document<Data> {
    pub fn new(data: Data) -> Self {
        Self { data, meta: None, included: Vec::new() }
    }

    #[must_use]
    pub fn including(self, included: Vec<Included>) -> Self {
        Self { included, ..self }
    }

    /// The number of the page that follows this one.
    pub fn next_page(&self) -> Option<u64> {
        self.meta.as_ref()?.pagination.next_page
    }
}

impl<A, R> From<Resource<A, R>> for Document<Resource<A, R>> {
    fn from(resource: Resource<A, R>) -> Self {
        Self::new(resource)
    }
}

/// A resource with the attributes `A` and the relationships `R`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(deserialize = "A: DeserializeOwned + Default, R: DeserializeOwned + Default"))]
pub struct Resource<A, R = NoRelationships> {
    #[serde(default, deserialize_with = "or_default")]
    pub id: String,
    #[serde(rename = "type", default, deserialize_with = "or_default")]
    pub resource_type: MaybeKnown<ResourceType>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub attributes: A,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub links: Option<Links>,
    #[serde(default, deserialize_with = "or_default")]
    pub relationships: R,
}

/// Unlike `or_default`, this passes on the errors of attributes that are read strictly.
fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl<A> Resource<A> {
    pub fn new(resource_type: ResourceType, id: impl Into<String>, attributes: A) -> Self {
        Self::with_relationships(resource_type, id, attributes, NoRelationships {})
    }
}

impl<A, R> Resource<A, R> {
    pub fn with_relationships(resource_type: ResourceType, id: impl Into<String>, attributes: A, related: R) -> Self {
        Self { id: id.into(), resource_type: resource_type.into(), attributes, links: None, relationships: related }
    }
}

/// A resource in a request, which has no id yet.
#[derive(Serialize)]
pub struct NewResource<A, R = NoRelationships> {
    #[serde(rename = "type")]
    pub resource_type: ResourceType,
    pub attributes: A,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relationships: Option<R>,
}

impl<A> NewResource<A> {
    pub fn new(resource_type: ResourceType, attributes: A) -> Self {
        Self { resource_type, attributes, relationships: None }
    }
}

impl<A, R> NewResource<A, R> {
    pub fn with_relationships(resource_type: ResourceType, attributes: A, related: R) -> Self {
        Self { resource_type, attributes, relationships: Some(related) }
    }
}

/// A resource of any type, which an answer brings along because its request had `include`.
#[derive(Serialize)]
pub struct Included(Box<RawValue>);

impl<A: Serialize, R: Serialize> From<Resource<A, R>> for Included {
    fn from(resource: Resource<A, R>) -> Self {
        Self(to_raw_value(&resource).expect("the API's maps have only text as keys"))
    }
}

lenient_structs! {
    pub struct NoRelationships {}

    /// A relationship to one resource, or to none.
    pub struct ToOne {
        pub data: Option<Identifier>,
    }

    pub struct ToMany {
        pub data: Vec<Identifier>,
    }

    pub struct Identifier {
        pub id: String,
        #[serde(rename = "type")]
        pub resource_type: MaybeKnown<ResourceType>,
    }

    pub struct Links {
        /// The path of the resource's web page.
        #[serde(skip_serializing_if = "String::is_empty")]
        pub self_html: String,
        /// Only in the answer that makes a version of a module or a policy set. It is its own credential.
        #[serde(skip_serializing_if = "String::is_empty")]
        pub upload: String,
    }

    pub struct Meta {
        pub pagination: Pagination,
    }

    /// Pages count from 1.
    pub struct Pagination {
        pub current_page: u64,
        pub page_size: u32,
        pub prev_page: Option<u64>,
        pub next_page: Option<u64>,
        pub total_pages: u64,
        pub total_count: u64,
    }

    /// The body of a refusal.
    pub struct Errors {
        pub errors: Vec<ErrorObject>,
    }

    pub struct ErrorObject {
        /// The HTTP status, in digits.
        pub status: String,
        pub title: String,
        pub detail: String,
    }
}

impl ToOne {
    pub fn new(resource_type: ResourceType, id: impl Into<String>) -> Self {
        Self { data: Some(Identifier { id: id.into(), resource_type: resource_type.into() }) }
    }

    pub fn optional(resource_type: ResourceType, id: Option<&String>) -> Self {
        id.map(|id| Self::new(resource_type, id)).unwrap_or_default()
    }

    pub fn id(&self) -> Option<&str> {
        let id = self.data.as_ref()?.id.as_str();
        if id.is_empty() { None } else { Some(id) }
    }
}

impl ToMany {
    pub fn new(resource_type: ResourceType, ids: impl IntoIterator<Item: Into<String>>) -> Self {
        let data = ids.into_iter().map(|id| Identifier { id: id.into(), resource_type: resource_type.into() });
        Self { data: data.collect() }
    }
}

impl Pagination {
    pub fn new(current_page: u32, page_size: u32, total_count: u64) -> Self {
        let current_page = u64::from(current_page);
        let total_pages = total_count.div_ceil(page_size.into()).max(1);
        Self {
            current_page,
            page_size,
            prev_page: if current_page > 1 { Some(current_page - 1) } else { None },
            next_page: if current_page < total_pages { Some(current_page + 1) } else { None },
            total_pages,
            total_count,
        }
    }
}

/// Written as in `2030-01-31T12:00:00.000Z`. Terraform's client needs the `Z`.
#[derive(Clone, Copy, Default)]
pub struct Time(pub Timestamp);

impl std::fmt::Display for Time {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}
