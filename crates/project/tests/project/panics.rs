use oxisol_engine::Parallelism;
use oxisol_model::{Event, Operation, Progress};

use super::*;

const CHAIN: &str = r#"resource "terraform_data" "first" { input = "kept" }
resource "terraform_data" "second" { input = terraform_data.first.id }"#;

/// Panics when the engine reports that it starts this operation on this instance.
struct PanicsAt(Operation, &'static str);

impl Progress for PanicsAt {
    fn report(&self, event: Event<'_>) {
        if let Event::Started(subject) = event
            && subject.operation == self.0
            && subject.address.to_string() == self.1
        {
            panic!("injected, with a secret");
        }
    }
}

impl Observer for PanicsAt {
    fn progress(&self) -> &dyn Progress {
        self
    }
}

#[test]
fn a_panic_in_an_apply_stores_what_finished_and_releases_the_lock() {
    for lock in [Some(LOCK), None] {
        let site = Site::new(CHAIN);
        let context = ProjectContext::new(site.context());
        let observer = PanicsAt(Operation::Create, "terraform_data.second");
        let (loaded, opened) = load(&context, lock).unwrap();
        let mut run = Run::new(&loaded, opened, PlanOptions::default(), &observer, Parallelism::default()).unwrap();

        let errors = run.apply(Approval::Given).err().unwrap();
        let crash = errors.iter().find(|diagnostic| diagnostic.is_error()).unwrap();
        assert_eq!(crash.summary, "Oxisol crashed");
        assert!(crash.detail.ends_with("is stored in the state.") && !crash.detail.contains("secret"), "{crash}");
        // The file itself has it, so no journal is needed, and Terraform would see it too.
        let stored = site.read("terraform.tfstate");
        assert!(stored.contains("kept") && !stored.contains("second"), "{stored}");

        // The run still exists, so its lock was released by the apply and not by a destructor.
        let context = ProjectContext::new(site.context());
        let ApplyResult { plan, .. } = apply(&context, &Unobserved, Approval::Given).unwrap();
        assert_eq!(plan.changes.iter().filter(|change| change.action.creates()).count(), 1);
        assert!(context.take_warnings().is_empty());
    }
}

#[test]
fn a_panic_in_a_plan_releases_the_lock_and_changes_nothing() {
    let site = Site::new(CHAIN);
    let context = ProjectContext::new(site.context());
    apply(&context, &Unobserved, Approval::Given).unwrap();
    let before = site.read("terraform.tfstate");

    let observer = PanicsAt(Operation::Refresh, "terraform_data.second");
    assert!(oxisol_project::catch_panic(|| apply(&context, &observer, Approval::Given)).is_err());
    assert_eq!(site.read("terraform.tfstate"), before);
    load(&context, Some(LOCK)).unwrap();
}
