//! Stored variables, of workspaces and of sets. A sensitive value leaves only in a job's assignment.

pub(crate) mod arguments;
pub(crate) mod hcl;
pub(crate) mod precedence;
pub(crate) mod sets;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::{assign, check_description, secrets};
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Category, Db, Role, Sql, Variable, new_id, sql};

const LONGEST_NAME: usize = 128;
const LONGEST_VALUE: usize = 256 << 10;
const MOST_VARIABLES: i64 = 2000;

#[derive(Clone, Copy)]
pub(crate) enum Owner<'a> {
    Workspace(&'a str),
    Set(&'a str),
}

#[derive(Default, Deserialize)]
pub(crate) struct Changes {
    pub(crate) key: Option<String>,
    pub(crate) value: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) category: Option<Category>,
    pub(crate) hcl: Option<bool>,
    pub(crate) sensitive: Option<bool>,
}

/// A variable as people may see it.
pub(crate) struct Shown {
    pub(crate) variable: Variable,
    /// None if it is sensitive.
    pub(crate) value: Option<String>,
}

impl Owner<'_> {
    fn filter(self) -> Sql {
        match self {
            Self::Workspace(id) => sql!("WHERE workspace_id = ?", id),
            Self::Set(id) => sql!("WHERE set_id = ?", id),
        }
    }

    /// Gives the owner's name.
    async fn enter(self, call: &Call, to_write: bool) -> Result<(String, Within)> {
        let role = if to_write { Role::Write } else { Role::Read };
        match self {
            Self::Workspace(id) => call.workspace(id, role).await.map(|(it, within)| (it.name, within)),
            Self::Set(id) => sets::get(call, id, to_write).await.map(|(it, within)| (it.name, within)),
        }
    }
}

fn value_of(app: &App, variable: &Variable) -> Result<String> {
    String::from_utf8(app.keys.open(&variable.id, &variable.sealed_value)?).map_err(Error::internal)
}

fn show(app: &App, variable: Variable) -> Result<Shown> {
    let value = if variable.is_sensitive { None } else { Some(value_of(app, &variable)?) };
    Ok(Shown { variable, value })
}

pub(crate) async fn list(call: &Call, owner: Owner<'_>) -> Result<Vec<Shown>> {
    owner.enter(call, false).await?;
    let variables = call.db().all(owner.filter().then(sql!("ORDER BY category DESC, name"))).await?;
    variables.into_iter().map(|variable| show(&call.app, variable)).collect()
}

pub(crate) async fn get(call: &Call, owner: Owner<'_>, id: &str) -> Result<Shown> {
    owner.enter(call, false).await?;
    show(&call.app, call.db().one(owner.filter().and(sql!("id = ?", id))).await?)
}

/// The stored variables that reach the workspace's runs: those that no other of their name and category overrides.
pub(crate) async fn winning(call: &Call, workspace_id: &str) -> Result<Vec<Shown>> {
    let (workspace, _) = call.workspace(workspace_id, Role::Read).await?;
    let mut seen = BTreeSet::new();
    let mut winners = Vec::new();
    for precedence::Reaching { variable, .. } in precedence::reaching(call.db(), &workspace).await? {
        if seen.insert((variable.category, variable.name.clone())) {
            winners.push(show(&call.app, variable)?);
        }
    }
    Ok(winners)
}

pub(crate) async fn create(call: &Call, owner: Owner<'_>, changes: Changes) -> Result<Shown> {
    let (owner_name, within) = owner.enter(call, true).await?;
    let transaction = call.db().begin().await?;
    let variable = add(&call.app, &transaction, owner, changes).await?;
    let detail = format!("{} in {owner_name}", variable.name);
    call.commit(transaction, within.event("variable.create", &variable.id, &detail)).await?;
    show(&call.app, variable)
}

async fn add(app: &App, transaction: &Db, owner: Owner<'_>, mut changes: Changes) -> Result<Variable> {
    let has_room = transaction.count::<Variable>(owner.filter()).await? < MOST_VARIABLES;
    ensure(has_room, &format!("A workspace or a set has at most {MOST_VARIABLES} variables."))?;
    let (workspace_id, set_id) = match owner {
        Owner::Workspace(id) => (Some(id.into()), None),
        Owner::Set(id) => (None, Some(id.into())),
    };
    let mut variable = Variable {
        id: new_id("var"),
        workspace_id,
        set_id,
        name: String::new(),
        sealed_value: Vec::new(),
        description: String::new(),
        category: changes.category.ok_or_else(|| Error::invalid("A variable needs a category: terraform or env."))?,
        is_hcl: false,
        is_sensitive: false,
        created_at: Timestamp::now(),
    };
    changes.value.get_or_insert_default();
    changes.apply(app, &mut variable)?;
    check_unique(transaction, owner, &variable).await?;
    transaction.insert(&variable).await?;
    remember_if_sensitive(app, transaction, None, &variable).await?;
    sets::note_change(transaction, owner).await?;
    sets::check_after_change(transaction, owner).await?;
    Ok(variable)
}

pub(crate) async fn update(call: &Call, owner: Owner<'_>, id: &str, changes: Changes) -> Result<Shown> {
    let (owner_name, within) = owner.enter(call, true).await?;
    let transaction = call.db().begin().await?;
    transaction.lock::<Variable>(id).await?;
    let mut variable = transaction.one(owner.filter().and(sql!("id = ?", id))).await?;
    let earlier = Variable::clone(&variable);
    changes.apply(&call.app, &mut variable)?;
    remember_if_sensitive(&call.app, &transaction, Some(&earlier), &variable).await?;
    sets::note_change(&transaction, owner).await?;
    check_unique(&transaction, owner, &variable).await?;
    transaction.update(&variable).await?;
    sets::check_after_change(&transaction, owner).await?;
    let detail = format!("{} in {owner_name}", variable.name);
    call.commit(transaction, within.event("variable.update", id, &detail)).await?;
    show(&call.app, variable)
}

pub(crate) async fn delete(call: &Call, owner: Owner<'_>, id: &str) -> Result<()> {
    let (owner_name, within) = owner.enter(call, true).await?;
    let transaction = call.db().begin().await?;
    let variable: Variable = transaction.one(owner.filter().and(sql!("id = ?", id))).await?;
    transaction.delete::<Variable>(id).await?;
    sets::note_change(&transaction, owner).await?;
    call.commit(transaction, within.event("variable.delete", id, &format!("{} in {owner_name}", variable.name))).await
}

/// A variable that becomes sensitive makes a secret of its earlier value too, which earlier runs have shown.
async fn remember_if_sensitive(app: &App, db: &Db, earlier: Option<&Variable>, variable: &Variable) -> Result<()> {
    if !variable.is_sensitive {
        return Ok(());
    }
    let workspaces = match &variable.set_id {
        None => sql!("WHERE id = ?", variable.workspace_id),
        // Each workspace remembers a set's later values as it uses them.
        Some(_) if earlier.is_some_and(|earlier| earlier.is_sensitive) => return Ok(()),
        Some(id) => sets::used_workspaces(&db.get(id).await?),
    };
    for version in earlier.into_iter().chain([variable]) {
        secrets::remember(app, db, workspaces.clone(), &value_of(app, version)?).await?;
    }
    Ok(())
}

/// Why a stored variable may not do what its author expects, as a sentence.
pub(crate) fn caution(variable: &Variable) -> Option<String> {
    if variable.category != Category::Env {
        return None;
    }
    if precedence::is_fixed(&variable.name) {
        return Some("It has no effect: each run overrides it.".into());
    }
    let name = variable.name.strip_prefix("TF_VAR_")?;
    Some(format!("It loses to a Terraform variable {name}, to -var and to .tfvars files, even from a priority set."))
}

async fn check_unique(transaction: &Db, owner: Owner<'_>, variable: &Variable) -> Result<()> {
    let Variable { id, name, category, .. } = variable;
    let same = owner.filter().and(sql!("name = ? AND category = ? AND id <> ?", name, category, id));
    let is_free = transaction.count::<Variable>(same).await? == 0;
    ensure(is_free, &format!("Key has already been taken: there is a {category} variable {name} here."))
}

impl Changes {
    fn apply(self, app: &App, variable: &mut Variable) -> Result<()> {
        // Under another name or category, a run could be made to show it.
        let is_other_variable = self.key.as_ref().is_some_and(|key| *key != variable.name)
            || self.category.is_some_and(|category| category != variable.category)
            || self.sensitive == Some(false)
            || (self.value.is_none() && self.hcl.is_some_and(|is_hcl| is_hcl != variable.is_hcl));
        let refusal = "A sensitive variable can only get a new value or description. Delete it, and create it again.";
        ensure(!(variable.is_sensitive && is_other_variable), refusal)?;

        let value = match self.value {
            Some(value) => value,
            None => value_of(app, variable)?,
        };
        assign(&mut variable.name, self.key);
        assign(&mut variable.description, self.description);
        assign(&mut variable.category, self.category);
        assign(&mut variable.is_hcl, self.hcl);
        assign(&mut variable.is_sensitive, self.sensitive);
        variable.is_hcl &= variable.category == Category::Terraform;
        check_description(&variable.description)?;
        check(variable.category, &variable.name, &value, variable.is_hcl)?;
        variable.sealed_value = app.keys.seal(&variable.id, value.as_bytes())?;
        Ok(())
    }
}

/// A whole variable file comes this way, so the limit is only that of a request.
pub(super) fn check_from_caller(name: &str, value: &str) -> Result<()> {
    ensure(oxisol_syntax::is_identifier(name), &format!("{name:?} cannot name a Terraform variable."))?;
    hcl::check(name, value)
}

fn check(category: Category, name: &str, value: &str, is_hcl: bool) -> Result<()> {
    ensure((1..=LONGEST_NAME).contains(&name.len()), &format!("A key has 1 to {LONGEST_NAME} characters."))?;
    ensure(value.len() <= LONGEST_VALUE, &format!("The value of {name} is longer than 256 KiB."))?;
    if category == Category::Env {
        let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':');
        ensure(name.chars().all(is_allowed), &format!("{name:?} cannot name an environment variable."))?;
        // Linux starts no program with a longer one.
        ensure(name.len() + value.len() + 2 <= 128 << 10, "An environment variable is at most 128 KiB long.")?;
        return ensure(!value.contains('\0'), "An environment variable cannot hold a NUL character.");
    }
    if !oxisol_syntax::is_identifier(name) {
        let hint = name.strip_prefix("var.").map(|rest| format!(" Write {rest}, without `var.`.")).unwrap_or_default();
        return Err(Error::invalid(format!("{name:?} cannot name a Terraform variable.{hint}")));
    }
    if is_hcl { hcl::check(name, value) } else { Ok(()) }
}
