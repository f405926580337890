//! An organization's OPA policies. Every member may read them, and only its owners change them.

pub(crate) mod checks;
pub(crate) mod sets;

use jiff::Timestamp;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::{assign, check_description, check_length, check_name, check_name_is_free};
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Enforcement, Page, Paged, Policy, Sql, new_id, sql};

/// In bytes. It is regorus's own limit.
pub(crate) const LARGEST_CODE: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) kind: Option<String>,
    pub(crate) query: Option<String>,
    pub(crate) enforcement_level: Option<Enforcement>,
    /// The older way to give the level.
    pub(crate) enforce: Option<Vec<Enforce>>,
    #[serde(skip)]
    pub(crate) code: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Enforce {
    mode: Enforcement,
}

/// HCP Terraform's default kind is Sentinel, so a request that makes something must name OPA.
fn check_kind(kind: Option<&str>) -> Result<()> {
    ensure(kind == Some("opa"), "The kind must be \"opa\". Sentinel and Terraform Policy are not supported.")
}

impl Policy {
    /// The name of its code among the files of a set.
    pub(crate) fn file_name(&self) -> String {
        format!("{}.rego", self.name)
    }
}

impl Changes {
    /// Before the transaction, since parsing may take a while.
    async fn check_code(&self) -> Result<()> {
        let Some(code) = self.code.clone() else { return Ok(()) };
        spawn_blocking(move || oxisol_policy::check_syntax("policy.rego", &code)).await?.map_err(Error::invalid)
    }

    fn apply(self, policy: &mut Policy) -> Result<()> {
        let enforced = self.enforce.and_then(|all| all.first().map(|enforce| enforce.mode));
        assign(&mut policy.name, self.name);
        assign(&mut policy.description, self.description);
        assign(&mut policy.query, self.query);
        assign(&mut policy.enforcement, self.enforcement_level.or(enforced));
        assign(&mut policy.code, self.code);
        policy.updated_at = Timestamp::now();
        check_name("A policy", &policy.name)?;
        check_description(&policy.description)?;
        check_length("A query", &policy.query, 1024)?;
        ensure(!policy.query.trim().is_empty(), "A policy needs a query, such as data.terraform.deny.")
    }
}

pub(crate) async fn list(call: &Call, within: &Within, search: Option<&str>, page: Page) -> Result<Paged<Policy>> {
    within.permissions.require_member()?;
    let matching = sql!("WHERE organization_id = ?", within.organization.id);
    call.db().page(matching.and(search.map(|text| Sql::containing("lower(name)", text))), "name", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<(Policy, Within)> {
    let policy: Policy = call.db().get(id).await?;
    let within = call.organization(&policy.organization_id).await?;
    within.permissions.require_member()?;
    Ok((policy, within))
}

pub(crate) async fn create(call: &Call, within: &Within, changes: Changes) -> Result<Policy> {
    within.permissions.require_owner()?;
    check_kind(changes.kind.as_deref())?;
    changes.check_code().await?;
    let mut policy = Policy {
        id: new_id("pol"),
        organization_id: within.organization.id.clone(),
        name: String::new(),
        description: String::new(),
        query: String::new(),
        enforcement: Enforcement::Advisory,
        code: String::new(),
        updated_at: Timestamp::now(),
    };
    changes.apply(&mut policy)?;
    let transaction = call.db().begin().await?;
    check_name_is_free::<Policy>(&transaction, &policy.organization_id, &policy.id, &policy.name).await?;
    transaction.insert(&policy).await?;
    call.commit(transaction, within.event("policy.create", &policy.id, &policy.name)).await?;
    Ok(policy)
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<(Policy, Within)> {
    let (_, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    changes.check_code().await?;
    let transaction = call.db().begin().await?;
    let mut policy: Policy = transaction.lock(id).await?;
    changes.apply(&mut policy)?;
    check_name_is_free::<Policy>(&transaction, &policy.organization_id, id, &policy.name).await?;
    transaction.update(&policy).await?;
    call.commit(transaction, within.event("policy.update", id, &policy.name)).await?;
    Ok((policy, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (policy, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    transaction.delete::<Policy>(id).await?;
    call.commit(transaction, within.event("policy.delete", id, &policy.name)).await
}
