pub(super) mod list;
pub(super) mod lock;
pub(super) mod mirror;
pub(super) mod schema;

use oxisol_install::Platform;

#[derive(clap::Args)]
struct Platforms {
    /// A platform such as linux_amd64, in place of this machine's. May be repeated.
    #[arg(long, value_name = "OS_ARCH")]
    platform: Vec<Platform>,
}

impl Platforms {
    fn or_current(self) -> Vec<Platform> {
        if self.platform.is_empty() { vec![Platform::current()] } else { self.platform }
    }
}
