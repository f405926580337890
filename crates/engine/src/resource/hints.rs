//! Fixes for mistakes in a block's body that depend on how the block is repeated.

use oxisol_config::Repetition;
use oxisol_syntax::Diagnostic;

use super::Instance;

impl Instance<'_> {
    /// Names the instance, and for a list given to a single-valued argument shows the loop that was meant.
    pub(super) fn explain(&self, error: Diagnostic) -> Diagnostic {
        let error = error.address(&self.address);
        let Some(argument) = self.block.body.argument_given_several(&error) else { return error };
        let sources = &self.walk().engine.config.sources;
        let (name, list) = (&argument.name, sources.text(argument.expr.span));
        let local = format!("{}_{name}", self.block.address.resource.name);
        error.hint(match &self.block.config.repetition {
            Repetition::ForEach(outer) => format!(
                "for one instance for each element of each list, flatten the two loops into one:\n\n\
                 locals {{\n  {local} = flatten([\n    for key, value in {} : [\n      \
                 for item in {} : {{ key = key, value = value, item = item }}\n    ]\n  ])\n}}\n\n\
                 and in the resource, where each.key and each.value become each.value.key and each.value.value:\n\n  \
                 for_each = {{ for pair in local.{local} : \"${{pair.key}}/${{pair.item}}\" => pair }}\n  \
                 {name} = each.value.item",
                sources.text(outer.span),
                list.replace("each.value", "value").replace("each.key", "key"),
            ),
            Repetition::Count(_) => format!("for this instance's element, write {name} = element({list}, count.index)"),
            _ => {
                format!("for one instance for each element, write\n\n  for_each = toset({list})\n  {name} = each.value")
            }
        })
    }
}
