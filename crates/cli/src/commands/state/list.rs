use std::fmt::Write;
use std::process::ExitCode;

use oxisol_model::{Attributes, InstanceAddress, State, Target};
use oxisol_project::{OpenState, Project};
use oxisol_render::Level;

use crate::flags::{Messages, StateFile, Variables};
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    messages: Messages,
}

#[derive(clap::Args)]
pub(crate) struct Selection {
    /// Only the instances of these resources or modules.
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// Only the instances whose `id` attribute is this.
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(Arguments { selection, messages }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    messages.start(ui)?;
    let (_opened, addresses) = selection.read(ui)?;
    if let Some(stream) = ui.stream() {
        for address in &addresses {
            stream.message(Level::Info, "resource_address", &address.to_string(), &[]);
        }
    }
    if ui.shows_text() {
        let mut text = String::new();
        for address in &addresses {
            let _ = writeln!(text, "{address}");
        }
        ui.print(text);
    }
    exit::without_freeing(ui, None, exit::SUCCESS)
}

impl Selection {
    pub(super) fn read(&self, ui: &Ui) -> Result<(OpenState, Vec<InstanceAddress>)> {
        let opened =
            Project::load_for_state(&ui.context, &self.variables)?.open_state(self.state.flags(), None)?.existing()?;
        let state = &opened.state;
        let mut addresses = Vec::new();
        if self.addresses.is_empty() {
            addresses.extend(state.instances().map(|(address, ..)| address));
        }
        for text in &self.addresses {
            let target = Target::parse(text)?;
            let found = state.find(&target);
            if found.is_empty() {
                return Err(state.not_found(&target).into());
            }
            addresses.extend(found);
        }
        if let Some(id) = self.id.as_ref().filter(|id| !id.is_empty()) {
            addresses.retain(|address| id_of(state, address).as_ref() == Some(id));
        }
        Ok((opened, addresses))
    }
}

fn id_of(state: &State, address: &InstanceAddress) -> Option<String> {
    match &state.instance(address)?.current.as_ref()?.attributes {
        Attributes::Flat(attributes) => attributes.get("id").cloned(),
        attributes => {
            let attributes: serde_json::Value = serde_json::from_slice(&attributes.to_json().ok()?).ok()?;
            attributes.get("id")?.as_str().map(str::to_owned)
        }
    }
}
