//! A state, for people.

use std::io::Write;

use oxisol_model::{DeposedKey, InstanceAddress, ProviderCatalog, ProviderSource, State, StoredObject};
use oxisol_syntax::Diagnostic;

use crate::diff::{Differ, Look};
use crate::modules::ModuleTree;
use crate::schemas::{Schemas, decode};
use crate::secrets;
use crate::text::Text;
use crate::{Error, Style};
use oxisol_model::Secrets;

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

/// What `show` prints for a state.
pub fn write_state(
    out: &mut dyn Write,
    state: &State,
    catalog: &dyn ProviderCatalog,
    style: Style,
) -> Result<(), Error> {
    if state.is_empty() {
        return Ok(writeln!(out, "The state file is empty. No resources are represented.")?);
    }
    let mut printer = Printer::new(out, state, catalog, style);
    printer.module(&entries(state), true)?;
    let Printer { out, mut text, secrets, .. } = printer;
    if !state.outputs.is_empty() {
        text.push("\n\nOutputs:\n\n");
    }
    let differ = Differ { secrets: &secrets, show_sensitive: style.show_sensitive };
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
    let object = state.instance(address).and_then(|instance| instance.current.as_ref());
    let Some((resource, object)) = state.resources.get(&address.resource).zip(object) else {
        let missing = Diagnostic::error("No such instance", format!("The state has no object for {address}."));
        return Err(missing.hint("`oxisol state list` gives the addresses").into());
    };
    let mut printer = Printer::new(out, state, catalog, style);
    printer.object(&Entry { address: address.clone(), deposed: None, provider: &resource.provider.source, object })?;
    Ok(printer.text.flush(printer.out)?)
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    text: Text,
    schemas: Schemas<'a>,
    secrets: Secrets,
    style: Style,
}

impl<'a> Printer<'a> {
    fn new(out: &'a mut dyn Write, state: &State, catalog: &'a dyn ProviderCatalog, style: Style) -> Self {
        let mut schemas = Schemas::new(catalog);
        let secrets = secrets::of_state(state, &mut schemas, style);
        Self { out, text: Text::new(style.color), schemas, secrets, style }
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
        module.children().iter().try_for_each(|(_, child)| self.module(child, is_first && module.items.is_empty()))
    }

    fn object(&mut self, entry: &Entry<'_>) -> Result<(), Error> {
        let name = &entry.address.resource.name;
        let schema = self.schemas.get(entry.provider, name)?;
        let value = decode(entry.object, &schema, name)?;
        write!(self.text, "# {}:", entry.address);
        match entry.deposed {
            Some(key) => self.text.untrusted(&format!(" (deposed object {key})")),
            None if entry.object.is_tainted => self.text.push(" (tainted)"),
            None => {}
        }
        self.text.push("\n");
        self.text.block_header(name);
        let differ = Differ { secrets: &self.secrets, show_sensitive: self.style.show_sensitive };
        self.text.diff(&differ.resource(&schema.block, [&value; 2], &[], None), Look::plain(0));
        self.text.push("\n");
        Ok(self.text.spill(self.out)?)
    }
}
