//! The arguments of the `cloud` block and of the `remote` backend.

use oxisol_context::Context;
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_net::{Arguments, optional_arguments as optional};
use oxisol_syntax::Diagnostic;
use oxisol_tfe::{DEFAULT_HOST, Tags, check_host_name};
use oxisol_value::{Type, View};

use super::Cloud;
use crate::backend_type::BackendType;
use crate::{DEFAULT_WORKSPACE, Result};

pub(crate) const CLOUD: BackendType = BackendType {
    name: "cloud",
    schema: || schema([optional(Type::String, "name project"), optional(Type::Dynamic, "tags")].concat()),
    only_terraform: "",
    only_opentofu: "",
    configure: |context, values| {
        let arguments = Arguments::new(context, "cloud block", values.clone());
        Ok(Box::new(Cloud::new(Settings::of_cloud(&arguments)?)))
    },
};

pub(crate) const REMOTE: BackendType = BackendType {
    name: "remote",
    schema: || schema(optional(Type::String, "name prefix")),
    only_terraform: "",
    only_opentofu: "",
    configure: |context, values| {
        let arguments = Arguments::new(context, "remote backend", values.clone());
        Ok(Box::new(Cloud::new(Settings::of_remote(&arguments)?)))
    },
};

pub(super) struct Settings {
    pub(super) context: Context,
    pub(super) host: String,
    pub(super) organization: String,
    pub(super) token: Option<String>,
    pub(super) project: Option<String>,
    pub(super) selection: Selection,
}

/// Which of the organization's workspaces the configuration uses.
pub(super) enum Selection {
    /// The `remote` backend calls its one workspace `default` in the folder.
    One {
        name: String,
        in_folder: String,
    },
    Prefix(String),
    Tags(Tags),
}

fn schema(workspaces: Vec<Member>) -> BlockSchema {
    let nested = Nested { nesting: Nesting::Single, block: BlockSchema::new(workspaces), min_items: 0, max_items: 0 };
    let texts = optional(Type::String, "hostname organization token");
    BlockSchema::new([texts, vec![Member::block("workspaces", nested)]].concat())
}

impl Settings {
    fn new(arguments: &Arguments, [host, organization]: [&[&str]; 2], selection: Selection) -> Result<Self> {
        Ok(Self {
            context: arguments.context.clone(),
            host: check_host_name(arguments.text("hostname", host).as_deref().unwrap_or(DEFAULT_HOST))?,
            organization: arguments.required("organization", organization)?,
            token: arguments.text("token", &[]),
            project: None,
            selection,
        })
    }

    pub(super) fn of_cloud(arguments: &Arguments) -> Result<Self> {
        arguments.exclusive("workspaces.name", "workspaces.tags")?;
        let selection = match (tags(arguments)?, arguments.text("workspaces.name", &["TF_WORKSPACE"])) {
            (Some(tags), _) => Selection::Tags(tags),
            (None, Some(name)) => Selection::One { in_folder: name.clone(), name },
            (None, None) => return Err(no_selection(arguments).hint("give it a name or tags, or set TF_WORKSPACE")),
        };
        let settings = Self::new(arguments, [&["TF_CLOUD_HOSTNAME"], &["TF_CLOUD_ORGANIZATION"]], selection)?;
        Ok(Self { project: arguments.text("workspaces.project", &["TF_CLOUD_PROJECT"]), ..settings })
    }

    pub(super) fn of_remote(arguments: &Arguments) -> Result<Self> {
        let selection = match ["workspaces.name", "workspaces.prefix"].map(|name| arguments.text(name, &[])) {
            [Some(name), None] => Selection::One { name, in_folder: DEFAULT_WORKSPACE.into() },
            [None, Some(prefix)] => Selection::Prefix(prefix),
            _ => return Err(no_selection(arguments).hint("give it either a name or a prefix")),
        };
        Self::new(arguments, [&[], &[]], selection)
    }

    /// What the server calls the workspace that the folder calls `name`.
    pub(super) fn full_name(&self, name: &str) -> Result<String> {
        match &self.selection {
            Selection::One { name: full, in_folder } if name == in_folder => Ok(full.clone()),
            Selection::One { name: full, in_folder } => {
                let detail = format!("The configuration names one workspace, {full:?}, so {name:?} cannot be used.");
                let hint = format!(
                    "unset TF_WORKSPACE and run `oxisol workspace select {in_folder}`; tags or a prefix allow several"
                );
                Err(Diagnostic::error("Wrong workspace", detail).hint(hint))
            }
            _ if name == DEFAULT_WORKSPACE => {
                let error = Diagnostic::error("No workspace is selected", "The server has no default workspace.");
                Err(error.hint("run `oxisol workspace select NAME`, or `oxisol workspace new NAME`"))
            }
            Selection::Prefix(prefix) if !name.starts_with(prefix) => Ok(format!("{prefix}{name}")),
            _ => Ok(name.into()),
        }
    }
}

fn no_selection(arguments: &Arguments) -> Diagnostic {
    let detail = format!("The {} needs a `workspaces` block that says which workspaces to use.", arguments.owner);
    Diagnostic::error("Invalid workspaces configuration", detail)
}

/// `None` where there are none.
fn tags(arguments: &Arguments) -> Result<Option<Tags>> {
    const NAME: &str = "workspaces.tags";
    let Some(value) = arguments.get(NAME) else { return Ok(None) };
    let invalid = || arguments.invalid(NAME, "must be a list or a map of strings");
    let tags = match value.view() {
        View::List(_) | View::Set(_) | View::Tuple(_) => Tags::Names(arguments.list(NAME)),
        View::Map(_) | View::Object(_) => Tags::Values(arguments.map(NAME)),
        _ => return Err(invalid()),
    };
    if value.children().iter().any(|tag| tag.as_str().is_none()) {
        return Err(invalid());
    }
    Ok(if value.children().is_empty() { None } else { Some(tags) })
}
