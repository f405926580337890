//! The variable editor of a workspace or a set, and the table of which values win.

use oxisol_tfe::wire::{Rank, VariableSources};

use super::prelude::*;
use crate::service::runs::results;
use crate::service::variables::{self, Changes, Owner, Shown};
use crate::store::{Category, ExecutionMode};

#[derive(Template)]
#[template(path = "parts/variables.html")]
pub(super) struct Editor<'a> {
    visit: &'a Visit,
    variables: Vec<Shown>,
    may_edit: bool,
}

#[derive(Template)]
#[template(path = "parts/winners.html")]
pub(super) struct Winners(pub(super) Vec<VariableSources>);

#[derive(Template)]
#[template(path = "variables.html")]
struct OfWorkspace<'a> {
    editor: Editor<'a>,
    winners: Winners,
    is_local: bool,
}

impl HtmlSafe for Editor<'_> {}
impl HtmlSafe for Winners {}

impl Winners {
    /// Whether it is an `env` variable with the name of a declared input variable, which it does not set.
    fn is_misplaced(&self, variable: &VariableSources) -> bool {
        let is_namesake = |other: &VariableSources| other.declared == Some(true) && other.key == variable.key;
        variable.category == Category::Env && self.0.iter().any(is_namesake)
    }
}

pub(super) async fn editor<'a>(visit: &'a Visit, owner: Owner<'_>, may_edit: bool) -> Result<Editor<'a>> {
    Ok(Editor { visit, variables: variables::list(visit.call()?, owner).await?, may_edit })
}

pub(super) async fn of_workspace(visit: &Visit) -> Result<Response> {
    let (call, workspace, within) = visit.workspace(Role::Read).await?;
    let may_edit = within.permissions.role_in(&workspace) >= Some(Role::Write);
    let page = OfWorkspace {
        editor: editor(visit, Owner::Workspace(&workspace.id), may_edit).await?,
        winners: Winners(results::variables_of_workspace(call, &workspace.id).await?),
        is_local: workspace.execution_mode == ExecutionMode::Local,
    };
    Frame::workspace("Variables", &workspace, &within).around(visit, &page)
}

/// The id of the set or the workspace whose page this is.
async fn owner_id(visit: &Visit) -> Result<String> {
    match visit.find("set") {
        Some(id) => Ok(id.into()),
        None => Ok(visit.workspace(Role::Write).await?.1.id),
    }
}

fn owner<'a>(visit: &Visit, id: &'a str) -> Owner<'a> {
    if visit.find("set").is_some() { Owner::Set(id) } else { Owner::Workspace(id) }
}

/// The form of a sensitive variable has no key, and a blank value keeps the one that it cannot show.
fn changes(visit: &Visit) -> Result<Changes> {
    let description = visit.line("description");
    if visit.posted.get("category").is_none() {
        let value = Some(visit.text("value")).filter(|value| !value.trim().is_empty());
        return Ok(Changes { value, description, ..Changes::default() });
    }
    Ok(Changes {
        key: visit.line("key"),
        value: Some(visit.text("value")),
        category: Some(visit.choice("category")?),
        hcl: visit.switch("hcl"),
        sensitive: visit.switch("sensitive"),
        description,
    })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let id = owner_id(visit).await?;
    variables::create(visit.call()?, owner(visit, &id), changes(visit)?).await.map(|_| Done::To(visit.path.clone()))
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    let id = owner_id(visit).await?;
    variables::update(visit.call()?, owner(visit, &id), visit.part("variable"), changes(visit)?).await?;
    Ok(Done::To(format!("{}?saved=1", visit.path)))
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    let id = owner_id(visit).await?;
    variables::delete(visit.call()?, owner(visit, &id), visit.part("variable")).await.map(|()| Done::Back)
}
