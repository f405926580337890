//! What can be done, for the API and the pages alike. Each function checks the caller's rights and its input, and
//! writes its line of the audit log.

pub(crate) mod agents;
pub(crate) mod api_tokens;
pub(crate) mod archives;
pub(crate) mod assessments;
pub(crate) mod audit;
pub(crate) mod configurations;
pub(crate) mod grants;
pub(crate) mod hosted_settings;
pub(crate) mod locks;
pub(crate) mod notifications;
pub(crate) mod organizations;
pub(crate) mod people;
pub(crate) mod policies;
pub(crate) mod pools;
pub(crate) mod projects;
pub(crate) mod registry;
pub(crate) mod runs;
pub(crate) mod secrets;
pub(crate) mod sharing;
pub(crate) mod sign_in;
pub(crate) mod states;
pub(crate) mod tags;
pub(crate) mod teams;
pub(crate) mod triggers;
pub(crate) mod users;
pub(crate) mod variables;
pub(crate) mod vcs;
pub(crate) mod workspaces;

use crate::error::{Error, Result};
use crate::store::{Db, Organization, Record, Sql, sql};

const LONGEST_NAME: usize = 90;
const LONGEST_DESCRIPTION: usize = 512;

/// A name that stands in addresses.
fn check_name(what: &str, name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_allowed) {
        return Err(Error::invalid(format!("{what}'s name has 1 to {LONGEST_NAME} letters, digits, `-` and `_`.")));
    }
    Ok(())
}

/// A name that only people read. It has no colon, which separates the names in an identity token's subject.
fn check_title(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::invalid(format!("{what} needs a name, of one line and with no colon.")));
    }
    check_length("A name", name, LONGEST_NAME)
}

/// Call it before the record is stored. Two names that differ only in case, from before this rule, may both stay.
async fn check_name_is_free<R: Record>(transaction: &Db, organization_id: &str, id: &str, name: &str) -> Result<()> {
    if transaction.count::<R>(sql!("WHERE id = ? AND name = ?", id, name)).await? > 0 {
        return Ok(());
    }
    transaction.lock::<Organization>(organization_id).await?;
    let others = sql!("WHERE organization_id = ? AND id <> ?", organization_id, id);
    if transaction.count::<R>(others.and(Sql::among_in_any_case("lower(name)", &[name]))).await? > 0 {
        return Err(Error::invalid("The name has already been taken. Upper and lower case count as the same."));
    }
    Ok(())
}

/// Only its form is checked, since the server sends no mail. It may be empty.
fn check_email(email: &str) -> Result<()> {
    let is_part = |part: &str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "@<>,;".contains(c));
    if !email.is_empty() && !email.split_once('@').is_some_and(|(local, domain)| is_part(local) && is_part(domain)) {
        return Err(Error::invalid("An email address has the form kim@example.com."));
    }
    check_length("An email address", email, 254)
}

fn check_description(text: &str) -> Result<()> {
    check_length("A description", text, LONGEST_DESCRIPTION)
}

fn check_length(what: &str, text: &str, longest: usize) -> Result<()> {
    if text.chars().count() > longest {
        return Err(Error::invalid(format!("{what} has at most {longest} characters.")));
    }
    Ok(())
}

/// Takes what a request gave, and keeps what it left out.
fn assign<T>(field: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *field = given;
    }
}
