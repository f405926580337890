//! What keeps an object from being destroyed: `destroy = false` has it forgotten, and `prevent_destroy` fails the plan.
//!
//! Terraform's `destroy = false` holds only while the block is in the configuration. OpenTofu also stores it with the
//! object, so it outlasts the block. A project does not always show which engine it is written for, and a wrong guess
//! must not destroy anything. So the setting is always stored and honoured.

use oxisol_config::{Config, PreventDestroy};
use oxisol_model::{Action, Dialect, Plan, PlanMode, StoredObject};
use oxisol_syntax::{Diagnostic, Expr};
use oxisol_value::{Type, convert};

use super::{Planner, removed_block};
use crate::graph::Block;
use crate::resource::{Instance, Subject};
use crate::schedule::Outcome;
use crate::walk::ModuleScope;

impl Planner<'_> {
    /// How the instance is replaced.
    pub(super) fn replacement_action(&self, instance: &Instance<'_>) -> Action {
        if instance.block.config.lifecycle.skips_destroy() {
            match self.walk.graph.config.dialect {
                Dialect::Terraform => Action::CreateThenForget,
                Dialect::OpenTofu => Action::ForgetThenCreate,
            }
        } else if self.create_before_destroy.contains(instance.id.index()) {
            Action::CreateThenDelete
        } else {
            Action::DeleteThenCreate
        }
    }
}

impl Subject<'_> {
    /// Whether an object that leaves the state is to be destroyed, and not only forgotten.
    pub(super) fn is_destroyed(&self, object: &StoredObject) -> bool {
        // The block says nothing new about an instance that it no longer declares, so what the state records stands.
        if let Some(block) = self.block {
            return !block.config.lifecycle.skips_destroy() && !object.skip_destroy;
        }
        let config = self.walk.graph.config;
        match removed_block(config, &self.address.resource.block()) {
            // Only an explicit `destroy = true` overrides the state. The engines disagree on a block that has neither.
            Some((_, removed)) => {
                removed.destroy.unwrap_or(!object.skip_destroy && config.dialect == Dialect::Terraform)
            }
            None => !object.skip_destroy,
        }
    }

    pub(super) fn forgetting_warning(&self, object: &StoredObject) -> Diagnostic {
        let detail = "It will no longer be managed, but is not destroyed. To manage it again, import it.";
        let warning =
            Diagnostic::warning("Some objects will no longer be managed by Terraform", detail).address(self.address);
        match self.block {
            Some(_) => warning.hint("to destroy it, first apply the instance without lifecycle { destroy = false }"),
            None if object.skip_destroy => warning.hint(
                "it was last applied with lifecycle { destroy = false }; to destroy it, replace its resource block \
                 with a removed block that sets destroy = true",
            ),
            None => warning,
        }
    }

    /// Enforces `prevent_destroy`, which protects an object only as long as its block is in the configuration.
    pub(super) fn check_may_destroy(&self) -> Outcome {
        let Some(block) = self.block else {
            return Ok(());
        };
        if self.walk.engine.hooks.ignores_prevent_destroy() {
            return Ok(());
        }
        let is_prevented = self.is_destroy_prevented(block).map_err(|error| error.address(self.address));
        if !self.walk.reporter.accept(is_prevented)? {
            return Ok(());
        }
        let detail = format!("This plan would destroy {}, which has prevent_destroy = true.", self.address);
        let error = Diagnostic::error("Instance cannot be destroyed", detail)
            .at(block.config.span)
            .address(self.address)
            .hint("remove prevent_destroy, or narrow the plan with -target");
        self.walk.reporter.fail(error)
    }

    fn is_destroy_prevented(&self, block: &Block<'_>) -> Result<bool, Diagnostic> {
        let expr = match &block.config.lifecycle.prevent_destroy {
            PreventDestroy::Never => return Ok(false),
            PreventDestroy::Always => return Ok(true),
            PreventDestroy::If(expr) => expr,
        };
        let module = &self.address.resource.module;
        let Some(scope) = ModuleScope::at(self.walk, module) else {
            let detail = format!(
                "This plan would destroy {}. Its prevent_destroy has no value, because {module} is no longer declared.",
                self.address
            );
            let hint =
                format!("declare {module} again, and run `oxisol destroy -target='{module}'` before you remove it");
            return Err(invalid(expr, detail).hint(hint));
        };
        evaluate_prevent_destroy(expr, scope)?.ok_or_else(|| {
            let detail =
                format!("This plan would destroy {}, and the value is not known until the apply.", self.address);
            invalid(expr, detail)
        })
    }
}

/// `None` if the value is not known yet.
pub(crate) fn evaluate_prevent_destroy(expr: &Expr, scope: ModuleScope<'_>) -> Result<Option<bool>, Diagnostic> {
    let value = scope.evaluate(expr)?;
    if value.marks().is_sensitive() {
        return Err(invalid(expr, "The plan would reveal the value, so it cannot be sensitive."));
    }
    match convert(&value, &Type::Bool) {
        Ok(flag) if !flag.is_null() => Ok(flag.as_bool()),
        _ => Err(invalid(expr, "The value must be true or false.")),
    }
}

fn invalid(expr: &Expr, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid value for prevent_destroy", detail).at(expr.span)
}

/// For after the apply of `plan`. In OpenTofu, a destroy fails if `destroy = false` has kept an object.
pub fn check_nothing_forgotten(config: &Config, plan: &Plan) -> Result<(), Diagnostic> {
    if plan.mode != PlanMode::Destroy || config.dialect != Dialect::OpenTofu {
        return Ok(());
    }
    let mut kept = plan.changes.iter().filter(|change| {
        let stored = plan.prior_state.instance(&change.address).and_then(|it| it.object(change.deposed.as_ref()));
        let block = || config.resource(&change.address.resource.block());
        change.action == Action::Forget && (stored.is_some_and(|object| object.skip_destroy) || block().is_some())
    });
    let Some(first) = kept.next() else { return Ok(()) };
    let others = match kept.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let detail =
        format!("These still exist because of destroy = false, and have left the state: {}{others}.", first.address);
    Err(Diagnostic::error("Destroy was successful but left behind forgotten instances", detail)
        .hint("if that is what you want, add -suppress-forget-errors"))
}
