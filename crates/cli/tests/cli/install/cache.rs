use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::served::*;
use super::*;

const CACHE: &str = "../home/.cache/oxisol";

/// Makes everything in the cache look as if it was last used 40 days ago.
fn age(project: &Project) {
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 24 * 3600);
    for entry in walkdir::WalkDir::new(project.path(CACHE)) {
        let path = entry.unwrap().into_path();
        // Another time on a package's files would give them another remembered checksum.
        if !path.ends_with("terraform-provider-tool") && !path.ends_with("README") {
            File::open(path).unwrap().set_modified(long_ago).unwrap();
        }
    }
}

#[test]
fn a_provider_is_pruned_once_no_project_has_it_and_it_is_old() {
    let registry = registry(&["1.0.0", "2.0.0"]);
    let server = &registry.server;
    let tool = tool(&registry);
    let project = project(&[server], &requiring(&tool, "1.0.0"));
    project.succeed("cache prune").says("Freed 0 bytes");
    project.succeed("init");
    age(&project);
    project.succeed("cache prune").omits("acme/tool");

    // Installing from the cache counts as a use.
    remove(&project, ".terraform");
    project.succeed("init").says("from the cache");
    remove(&project, ".terraform");
    project.succeed("cache prune").says("Freed 0 bytes");

    age(&project);
    project.succeed("cache prune -days=41").says("Freed 0 bytes");
    let promised = project.succeed("cache prune -dry-run").says(&format!("Would remove {tool} 1.0.0 {}", platform()));
    let done = project.succeed("cache prune").omits("Freed 0 bytes");
    assert_eq!(promised.stdout.replace("Would remove", "Removed").replace("Would free", "Freed"), done.stdout);
    project.succeed("cache prune").says("Freed 0 bytes").omits("Removed");
    server.take_requests();
    project.succeed("init");
    assert_eq!(downloads(server), 1);
}

#[test]
fn clearing_spares_projects_other_runs_and_other_files() {
    let registry = registry(&["1.0.0"]);
    let tool = tool(&registry);
    let project = project(&[&registry.server], &requiring(&tool, "1.0.0"));
    project.succeed("init");
    let release = format!("{CACHE}/providers/{tool}/1.0.0/{}", platform());
    let strangers = [format!("{release}/notes"), format!("{CACHE}/schemas/notes"), format!("{CACHE}/notes")];
    for path in &strangers {
        project.write(path, "mine");
    }
    let lock = File::open(project.path(&format!("{release}.lock"))).unwrap();
    lock.lock().unwrap();
    project.succeed("cache prune -all").says("which another run is installing");
    lock.unlock().unwrap();

    project.succeed("cache prune -all").says(&format!("Removed {tool}")).says("Another 13 bytes stays on disk");
    assert_eq!(fs::read_dir(project.path(&release)).unwrap().count(), 1);
    assert!(strangers.iter().all(|path| project.read(path) == "mine"));
    project.succeed("init").says("already installed");
    project.fail("cache prune -all -days=3", "-days");
}

#[test]
fn a_plan_keeps_its_schema_and_its_checksum_from_being_pruned() {
    let project = Project::with_provider(r#"resource "test_object" "a" { name = "a" }"#);
    project.succeed("plan");
    age(&project);
    project.succeed("cache prune -dry-run").says("Would remove schemas and checksums");
    project.succeed("plan");
    project.succeed("cache prune");
    project.succeed("cache prune -all").says("Removed schemas and checksums: 2");
    project.succeed("plan");
}
