//! A state, for people.

use std::io::Write;

use oxisol_model::{
    DeposedKey, InstanceAddress, ProviderCatalog, ProviderSource, State, StoredObject, UnreadStates, secret_outputs,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Marks, Path, Str};

use crate::diff::{Differ, Look};
use crate::modules::ModuleTree;
use crate::redactor::Redactor;
use crate::schemas::{Schemas, decode};
use crate::text::Text;
use crate::{Error, Style};

/// One object in a state.
pub(crate) struct Entry<'a> {
    pub(crate) address: InstanceAddress,
    pub(crate) deposed: Option<&'a DeposedKey>,
    pub(crate) provider: &'a ProviderSource,
    pub(crate) object: &'a StoredObject,
}

pub(crate) fn entries(state: &State) -> ModuleTree<'_, Entry<'_>> {
    ModuleTree::new(state.resources.iter().flat_map(|(address, resource)| {
        resource.instances.iter().flat_map(move |(key, instance)| {
            instance.objects().map(move |(deposed, object)| {
                let provider = &resource.provider.source;
                (&address.module, Entry { address: address.instance(key.clone()), deposed, provider, object })
            })
        })
    }))
}

pub(crate) fn current_entry<'a>(state: &'a State, address: &InstanceAddress) -> Result<Entry<'a>, Error> {
    let object = state.instance(address).and_then(|instance| instance.current.as_ref());
    let Some((resource, object)) = state.resources.get(&address.resource).zip(object) else {
        let missing = Diagnostic::error("No such instance", format!("The state has no object for {address}."));
        return Err(missing.hint("`oxisol state list` gives the addresses").into());
    };
    Ok(Entry { address: address.clone(), deposed: None, provider: &resource.provider.source, object })
}

/// What `show` prints for a workspace's state. It reads the states that this one refers to, if the run has not, to learn
/// which of their outputs are sensitive.
pub fn write_state(
    out: &mut dyn Write,
    state: &State,
    catalog: &dyn ProviderCatalog,
    style: Style,
) -> Result<(), Error> {
    write_whole_state(out, state, catalog, UnreadStates::Read, style)
}

/// What `show FILE` prints. The file may be anybody's, so the backends that it names get no request and no credentials.
pub fn write_state_file(
    out: &mut dyn Write,
    state: &State,
    catalog: &dyn ProviderCatalog,
    style: Style,
) -> Result<(), Error> {
    write_whole_state(out, state, catalog, UnreadStates::Distrust, style)
}

pub(crate) fn write_whole_state(
    out: &mut dyn Write,
    state: &State,
    catalog: &dyn ProviderCatalog,
    unread: UnreadStates,
    style: Style,
) -> Result<(), Error> {
    if state.is_empty() {
        return Ok(writeln!(out, "The state file is empty. No resources are represented.")?);
    }
    let mut printer = Printer::new(out, state, catalog, unread, style);
    printer.module(&entries(state), true)?;
    let Printer { out, mut text, redactor, .. } = printer;
    if !state.outputs.is_empty() {
        text.push("\n\nOutputs:\n\n");
    }
    let differ = Differ::new(&redactor);
    for (name, output) in &state.outputs {
        text.untrusted(name);
        text.push(" = ");
        text.diff(&differ.output(output.value.ty(), [&output.value; 2], output.sensitive), Look::plain(0));
        text.push("\n");
    }
    Ok(text.flush(out)?)
}

/// What `state show` prints: the current object of one instance.
pub fn write_instance(
    out: &mut dyn Write,
    state: &State,
    address: &InstanceAddress,
    catalog: &dyn ProviderCatalog,
    style: Style,
) -> Result<(), Error> {
    let entry = current_entry(state, address)?;
    let mut printer = Printer::new(out, state, catalog, UnreadStates::Read, style);
    printer.object(&entry)?;
    Ok(printer.text.flush(printer.out)?)
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    text: Text,
    schemas: Schemas<'a>,
    catalog: &'a dyn ProviderCatalog,
    unread: UnreadStates,
    redactor: Redactor,
}

impl<'a> Printer<'a> {
    fn new(
        out: &'a mut dyn Write,
        state: &State,
        catalog: &'a dyn ProviderCatalog,
        unread: UnreadStates,
        style: Style,
    ) -> Self {
        let redactor = Redactor::of_state(state, catalog, unread, style);
        Self { out, text: Text::new(&redactor), schemas: Schemas::new(catalog), catalog, unread, redactor }
    }

    /// `is_first` looks only at this module's ancestors, which is how Terraform spaces modules.
    fn module(&mut self, module: &ModuleTree<'_, Entry<'_>>, is_first: bool) -> Result<(), Error> {
        for (index, entry) in module.items.iter().enumerate() {
            self.text.push(match index {
                0 if is_first => "",
                0 => "\n\n",
                _ => "\n",
            });
            self.object(entry)?;
        }
        for (_, child) in module.children() {
            self.module(child, is_first && module.items.is_empty())?;
        }
        Ok(())
    }

    fn object(&mut self, entry: &Entry<'_>) -> Result<(), Error> {
        let name = &entry.address.resource.name;
        let schema = self.schemas.get(entry.provider, name)?;
        let mut value = decode(entry.object, &schema, name)?;
        // A mark also hides the numbers and short texts that a search cannot.
        if name.is_remote_state() && !self.redactor.style().show_sensitive {
            let outputs = secret_outputs(&value, self.catalog, self.unread);
            let path = |name: &Str| Path::new().attribute("outputs").attribute(name.clone());
            let paths: Vec<_> = outputs.into_iter().map(|(name, _)| path(name)).collect();
            value = value.with_marks_at(&paths, Marks::SENSITIVE);
        }
        write!(self.text, "# {}:", entry.address);
        match entry.deposed {
            Some(key) => self.text.untrusted(&format!(" (deposed object {key})")),
            None if entry.object.is_tainted => self.text.push(" (tainted)"),
            None => {}
        }
        self.text.push("\n");
        self.text.block_header(name);
        let differ = Differ::new(&self.redactor);
        self.text.diff(&differ.resource(&schema.block, [&value; 2], &[], None), Look::plain(0));
        self.text.push("\n");
        Ok(self.text.spill(self.out)?)
    }
}
