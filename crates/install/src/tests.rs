//! The context's folder is not this process's, so any path that is not resolved is not found.

use std::path::Path;

use oxisol_config::{ModuleFinder, ModuleRequest};
use oxisol_context::Context;
use oxisol_model::ModulePath;
use oxisol_syntax::{Diagnostics, Sources};

use crate::*;

fn write(context: &Context, path: &str, text: &str) {
    files::write(&context.resolve(path), text.as_bytes()).unwrap();
}

#[test]
fn providers_are_installed_in_the_folder_of_the_context() {
    let folder = tempfile::tempdir().unwrap();
    let context = Context::new(folder.path())
        .with_variable("TF_CLI_CONFIG_FILE", "settings")
        .with_variable("OXISOL_CACHE_DIR", "cache");
    let package = format!("example.test/acme/tool/1.0.0/{}/terraform-provider-tool", Platform::current());
    write(&context, "settings", r#"provider_installation { filesystem_mirror { path = "mirror" } }"#);
    write(&context, &format!("mirror/{package}"), "program");
    write(&context, LOCK_FILE, r#"provider "example.test/acme/tool" { version = "1.0.0" }"#);

    let sources = &Sources::new();
    let config = &CliConfig::of(&context).0.unwrap();
    let cache = &Cache::of(&context);
    let lock = &LockFile::load(&context, LOCK_FILE, sources).unwrap();
    let requirements = &Requirements::of_lock(lock);
    let data_folder = Path::new(".terraform");
    let installer = ProviderInstaller {
        config,
        cache,
        sources,
        data_folder,
        origin: ProviderOrigin::Configured,
        requirements,
        lock,
    };
    let lock = installer.install(false, &|_| {}).0.unwrap();
    lock.save(&context, LOCK_FILE).unwrap();

    let installed = InstalledProviders::find(&lock, data_folder, config, cache);
    let (_, found) = installed.packages().next().unwrap();
    assert_eq!(found.executable, Path::new(".terraform/providers").join(package));
    assert!(context.resolve(&found.executable).is_file());
    assert!(std::fs::read_to_string(context.resolve(LOCK_FILE)).unwrap().contains("h1:"));
    assert_eq!(cache.folder(), Some(&*context.resolve("cache")));
}

#[test]
fn modules_are_installed_in_the_folder_of_the_context() {
    let folder = tempfile::tempdir().unwrap();
    let context = Context::new(folder.path());
    write(&context, "package/inner/main.tf", "");
    let source = format!("{}/package//inner", folder.path().display());
    let path = ModulePath::default().child("child".into());
    let request = ModuleRequest { path: &path, source: &source, version: None };

    let config = CliConfig::of(&context).0.unwrap();
    let mut installer = ModuleInstaller::new(&config, Path::new(".terraform"), false);
    installer.complete(&|_| {}, |finder| finder.find(&request).map_err(Diagnostics::from)).unwrap();

    let found = InstalledModules::of(&context, Path::new(".terraform")).find(&request).unwrap();
    assert_eq!(found.directory, ".terraform/modules/child/inner");
    assert!(context.resolve(&*found.directory).join("main.tf").is_file());
}
