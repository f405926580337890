use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use oxisol_model::Plan;
use oxisol_project::STACK_SIZE;
use oxisol_project::init::{self, InitOptions, InitResult};
use oxisol_test_provider::{Folder, Protocol};

use super::*;

/// Every path in it is relative.
const CONFIGURATION: &str = r#"
terraform {
  backend "local" { path = "states/own.tfstate" }
}
variable "from_environment" {}
variable "from_file" {}
module "child" { source = "./child" }
resource "test_object" "a" {
  name = var.from_environment
  provisioner "local-exec" { command = "echo \"$NAME $${ONLY_EAST:-unset} $${CARGO_PKG_NAME:-unset}\" > provisioned" }
}
output "seen" { value = join(" ", [var.from_environment, var.from_file, file("name.txt"), module.child.name]) }
output "folder" { value = abspath(path.cwd) }
"#;

fn site(name: &str) -> Site {
    let site = Site::new(CONFIGURATION);
    site.write("name.txt", name);
    site.write("terraform.tfvars", &format!("from_file = {name:?}"));
    site.write("child/main.tf", &format!("output \"name\" {{ value = {name:?} }}"));
    site.write("../home/.terraformrc", "provider_installation {\n  filesystem_mirror { path = \"mirror\" }\n}");

    // The provider's package is a script, which here also notes the environment that it is started with.
    let executable = oxisol_test_provider::executable("project-test-provider");
    let script = oxisol_test_provider::install(&executable, &site.path("mirror"), Protocol::V6);
    let note = "echo \"$NAME ${CARGO_PKG_NAME:-unset}\" > provider-started\nexec ";
    fs::write(&script, fs::read_to_string(&script).unwrap().replace("exec ", note)).unwrap();
    site
}

/// Keeps two threads in step. Unlike a barrier, it fails when the other thread has.
struct Meeting {
    arrive: Sender<()>,
    other_arrived: Receiver<()>,
}

impl Meeting {
    fn pair() -> (Self, Self) {
        let (to_first, from_second) = mpsc::channel();
        let (to_second, from_first) = mpsc::channel();
        (Self { arrive: to_second, other_arrived: from_second }, Self { arrive: to_first, other_arrived: from_first })
    }

    fn wait(&self) {
        self.arrive.send(()).unwrap();
        self.other_arrived.recv().unwrap();
    }
}

fn start(context: Context, meeting: Meeting) -> thread::JoinHandle<State> {
    let work = move || {
        let context = ProjectContext::new(context);
        assert_eq!(init::run(&context, &InitOptions::default(), &|_| Ok(())).unwrap(), InitResult::Ready);
        meeting.wait();
        // Both have planned, and hold their locks, before either applies.
        let ask = |_: &Plan, _| {
            meeting.wait();
            Ok(())
        };
        apply(&context, &Unobserved, Approval::Ask(&ask)).unwrap().state
    };
    thread::Builder::new().stack_size(STACK_SIZE).spawn(work).unwrap()
}

#[test]
fn two_folders_are_applied_on_two_threads_and_neither_sees_the_other() {
    let east = site("east");
    let west = site("west");
    let named = |site: &Site, name: &str| {
        site.context().with_variable("NAME", name).with_variable("TF_VAR_from_environment", name)
    };
    let (east_meeting, west_meeting) = Meeting::pair();
    let east_thread = start(named(&east, "east").with_variable("ONLY_EAST", "set"), east_meeting);
    let west_thread = start(named(&west, "west").with_variable("TF_DATA_DIR", "data"), west_meeting);

    for (site, thread, name, other, only_east) in
        [(&east, east_thread, "east", "west", "set"), (&west, west_thread, "west", "east", "unset")]
    {
        let state = thread.join().unwrap();
        assert_eq!(output(&state, "seen"), [name; 4].join(" "));
        assert_eq!(output(&state, "folder"), site.context().folder().to_str().unwrap());
        assert_eq!(site.read("provisioned"), format!("{name} {only_east} unset\n"));
        assert_eq!(site.read("provider-started"), format!("{name} unset\n"));
        assert_eq!(Folder(site.path(Folder::DEFAULT)).objects(), [format!("{name}-1")]);
        let stored = site.read("states/own.tfstate");
        assert!(stored.contains(&format!("{name}-1")) && !stored.contains(&format!("{other}-1")), "{stored}");
        assert!(site.read(".terraform.lock.hcl").contains("hashicorp/test"));
    }
    assert!(east.path(".terraform/providers").is_dir() && !east.path("data").exists());
    assert!(west.path("data/providers").is_dir() && !west.path(".terraform").exists());
}

#[test]
fn an_interrupt_stops_only_its_own_project() {
    let configuration = r#"resource "terraform_data" "a" {}"#;
    let stopped = Site::new(configuration);
    let stopped_context = ProjectContext::new(stopped.context());
    let other = Site::new(configuration);
    let interrupt = |_: &Plan, _| {
        stopped_context.interrupt().raise();
        apply(&ProjectContext::new(other.context()), &Unobserved, Approval::Given).unwrap();
        Ok(())
    };
    let errors = apply(&stopped_context, &Unobserved, Approval::Ask(&interrupt)).err().unwrap();
    assert_eq!(errors[0].summary, "Interrupted");
    assert!(other.read("terraform.tfstate").contains("terraform_data"));
    assert!(!fs::read_to_string(stopped.path("terraform.tfstate")).unwrap_or_default().contains("terraform_data"));
}
