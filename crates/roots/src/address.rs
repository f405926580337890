//! Which state a backend's arguments name, so that a read can be matched to the root that writes it.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use oxisol_backend::DEFAULT_WORKSPACE;
use oxisol_context::Context;
use oxisol_value::Value;

/// The kind of the `cloud` block, the `remote` backend and `tfe_outputs`, which name the same workspaces.
const SERVER: &str = "remote";
const DEFAULT_HOST: &str = "app.terraform.io";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StateAddress {
    kind: String,
    /// The path, key or name of the state, with its workspace.
    name: String,
    /// What it lies in, such as a bucket. `None` where that is left to the environment or to `init`, or is not known yet.
    place: Vec<Option<String>>,
}

/// An object of arguments, some of which may be unknown.
struct Arguments<'a>(&'a Value);

impl Arguments<'_> {
    /// `None` if it is unset or unknown.
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name)?.as_str().map(str::to_owned)
    }

    /// `None` if it is unknown.
    fn text_or(&self, name: &str, default: &str) -> Option<String> {
        match self.0.get(name) {
            _ if !self.0.is_known() => None,
            Some(value) if !value.is_null() => self.text(name),
            _ => Some(default.into()),
        }
    }

    /// A nested block, which a data source may give as a list of one.
    fn block(&self, name: &str) -> Option<Arguments<'_>> {
        let value = self.0.get(name)?;
        Some(Arguments(value.elements().and_then(<[Value]>::first).unwrap_or(value)))
    }
}

impl StateAddress {
    /// `None` unless the arguments tell the state's name. A relative path starts at the context's folder.
    pub(crate) fn of(context: &Context, kind: &str, config: &Value, workspace: &str) -> Option<Self> {
        let config = config.unmarked_deep();
        let given = Arguments(&config);
        let is_default = workspace == DEFAULT_WORKSPACE;
        let (name, place) = match kind {
            "local" => (local_path(context, &given, workspace)?, Vec::new()),
            "s3" => {
                let endpoint = given.block("endpoints").and_then(|it| it.text("s3")).or(given.text("endpoint"));
                (s3_key(&given, workspace)?, vec![given.text("bucket"), endpoint])
            }
            "gcs" => {
                let name = format!("{}/{workspace}", given.text_or("prefix", "")?.trim_matches('/'));
                (name, vec![given.text("bucket")])
            }
            "azurerm" => {
                let key = given.text("key")?;
                let name = if is_default { key } else { format!("{key}env:{workspace}") };
                (name, vec![given.text("storage_account_name"), given.text("container_name")])
            }
            "pg" => {
                let schema = given.text_or("schema_name", "terraform_remote_state")?;
                let name = format!("{schema}/{}/{workspace}", given.text_or("table_name", "states")?);
                (name, vec![given.text("conn_str").and_then(|text| database_of(&text))])
            }
            "http" => (given.text("address")?, Vec::new()),
            "cloud" | "remote" => return Self::on_server(context, kind, &given, workspace),
            // Oxisol cannot use any other, but still lists the roots. They name a state by one of these.
            _ => {
                let name = ["key", "path", "secret_suffix", "prefix"].into_iter().find_map(|name| given.text(name))?;
                (format!("{name}/{workspace}"), vec![given.text("bucket")])
            }
        };
        Some(Self { kind: kind.into(), name, place })
    }

    fn on_server(context: &Context, kind: &str, given: &Arguments<'_>, workspace: &str) -> Option<Self> {
        let from_environment = |name| if kind == "cloud" { context.non_empty_variable(name) } else { None };
        let host = given.text_or("hostname", from_environment("TF_CLOUD_HOSTNAME").unwrap_or(DEFAULT_HOST));
        let organization = given.text("organization").or(from_environment("TF_CLOUD_ORGANIZATION").map(Into::into));
        let workspaces = given.block("workspaces").unwrap_or(Arguments(const { &Value::NULL }));
        let mut name = workspaces.text_or("name", "")?;
        if name.is_empty() {
            if workspace == DEFAULT_WORKSPACE {
                return None;
            }
            name = workspaces.text_or("prefix", "")? + workspace;
        }
        Some(Self::of_workspace(host, organization, &name))
    }

    /// With the arguments of a `tfe_outputs`. Its host, and by default its organization, are its provider's.
    pub(crate) fn of_tfe_outputs(config: &Value) -> Option<Self> {
        let config = config.unmarked_deep();
        let given = Arguments(&config);
        Some(Self::of_workspace(None, given.text("organization"), &given.text("workspace")?))
    }

    pub(crate) fn of_workspace(host: Option<String>, organization: Option<String>, name: &str) -> Self {
        let place = [organization, host].map(|part| part.map(|text| text.to_lowercase()));
        Self { kind: SERVER.into(), name: name.to_lowercase(), place: place.into() }
    }

    /// The name of the server's workspace that it is, if it is one.
    #[cfg(feature = "remote")]
    pub(crate) fn workspace(&self) -> Option<&str> {
        if self.kind == SERVER { Some(&self.name) } else { None }
    }

    /// Its backend's type, unless it is a server's workspace or a local file.
    #[cfg(feature = "remote")]
    pub(crate) fn other_backend(&self) -> Option<&str> {
        Some(self.kind.as_str()).filter(|kind| ![SERVER, "local"].contains(kind))
    }

    /// Whether it can only be this very state that an equal address names.
    pub(crate) fn is_complete(&self) -> bool {
        self.place.first().is_none_or(Option::is_some)
    }

    fn may_be(&self, other: &Self) -> bool {
        self.place.iter().zip(&other.place).all(|(own, other)| own.is_none() || other.is_none() || own == other)
    }
}

fn local_path(context: &Context, given: &Arguments<'_>, workspace: &str) -> Option<String> {
    let path = if workspace == DEFAULT_WORKSPACE {
        given.text_or("path", "terraform.tfstate")?
    } else {
        format!("{}/{workspace}/terraform.tfstate", given.text_or("workspace_dir", "terraform.tfstate.d")?)
    };
    Some(real_path(&context.resolve(path)).to_string_lossy().into())
}

fn s3_key(given: &Arguments<'_>, workspace: &str) -> Option<String> {
    let key = given.text("key")?;
    if workspace == DEFAULT_WORKSPACE {
        return Some(key);
    }
    let path = format!("{}/{workspace}/{key}", given.text_or("workspace_key_prefix", "env:")?);
    Some(path.trim_start_matches('/').into())
}

/// The host and the database of a connection URL. A reader often signs in as another user than the writer.
fn database_of(connection: &str) -> Option<String> {
    let (_, rest) = connection.split_once("://")?;
    let address = rest.split('?').next()?;
    Some(address.rsplit('@').next()?.into())
}

/// An absolute path with its links followed as far as it exists, and with no `.` or `..`.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let Some((mut real, rest)) =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)))
    else {
        return path.into();
    };
    for component in rest.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => real.push(name),
            _ => {}
        }
    }
    real
}

/// Finds the roots that write a state.
#[derive(Default)]
pub(crate) struct Writers(HashMap<(String, String), Vec<(usize, StateAddress)>>);

impl Writers {
    /// By root.
    pub(crate) fn new<'a>(states: impl IntoIterator<Item = Option<&'a StateAddress>>) -> Self {
        let mut writers = Self::default();
        for (position, state) in states.into_iter().enumerate() {
            let Some(state) = state else { continue };
            writers.0.entry((state.kind.clone(), state.name.clone())).or_default().push((position, state.clone()));
        }
        writers
    }

    /// Several only where the addresses say too little to tell them apart, or where roots share a state.
    pub(crate) fn of(&self, state: &StateAddress) -> Vec<usize> {
        let alike = self.0.get(&(state.kind.clone(), state.name.clone())).map_or(&[][..], Vec::as_slice);
        let matching = |matches: &dyn Fn(&StateAddress) -> bool| -> Vec<usize> {
            alike.iter().filter(|(_, written)| matches(written)).map(|(position, _)| *position).collect()
        };
        let equal = matching(&|written| written == state);
        if equal.is_empty() { matching(&|written| written.may_be(state)) } else { equal }
    }
}
