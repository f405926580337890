use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_install::{LOCK_FILE, ProviderInstaller, ProviderOrigin, RepositoryTemplate};
use oxisol_model::ProviderSource;
use oxisol_project::Project;

use super::Platforms;
use crate::Result;
use crate::flags::{Messages, TestDirectory, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Only these providers, such as hashicorp/aws.
    #[arg(value_name = "PROVIDER", value_parser = ProviderSource::parse)]
    providers: Vec<ProviderSource>,
    /// Take the packages from this mirror folder, not from their registries.
    #[arg(long, value_name = "FOLDER", conflicts_with = "net_mirror")]
    fs_mirror: Option<PathBuf>,
    /// Take the packages from this network mirror, not from their registries.
    #[arg(long, value_name = "URL")]
    net_mirror: Option<String>,
    /// Take the packages from this OCI mirror, such as example.com/{hostname}/{namespace}/{type}.
    #[arg(long, value_name = "TEMPLATE", value_parser = RepositoryTemplate::from_uri_template)]
    #[arg(conflicts_with_all = ["fs_mirror", "net_mirror"])]
    oci_mirror: Option<RepositoryTemplate>,
    /// The user's cache always serves.
    #[arg(long, hide = true)]
    enable_plugin_cache: bool,
    #[command(flatten)]
    platforms: Platforms,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    let project = Project::load(&ui.context, &arguments.variables)?;
    let mut requirements = project.installed_requirements(&arguments.tests.test_directory)?;
    if !arguments.providers.is_empty() {
        requirements.keep_only(&arguments.providers)?;
    }
    let lock = ui.context.lock_file()?;
    let origin = match (arguments.fs_mirror, arguments.net_mirror, arguments.oci_mirror) {
        (Some(folder), _, _) => ProviderOrigin::Folders(vec![folder]),
        (_, Some(url), _) => ProviderOrigin::NetworkMirror(url),
        (_, _, Some(template)) => ProviderOrigin::OciMirror(template),
        (None, None, None) => ProviderOrigin::Registry,
    };
    let installer = ProviderInstaller {
        config: &ui.context.cli_config()?,
        cache: &ui.context.cache(),
        sources: &ui.sources,
        data_folder: project.data_folder.path(),
        origin,
        requirements: &requirements,
        lock: &lock,
    };
    let new = ui.context.require(installer.lock_platforms(&arguments.platforms.or_current(), &|text| ui.log(text)))?;
    let result = if new.to_string() == lock.to_string() {
        "The lock file needs no change.".to_owned()
    } else {
        ui.context.save_lock_file(&new)?;
        format!("Wrote {LOCK_FILE}; keep it in version control.")
    };
    ui.log_as(&result, &ui.bold(&result));
    Ok(ExitCode::SUCCESS)
}
