//! A provider for the project's tests. It speaks real gRPC with mutual TLS, and Terraform can run it too.
//!
//! # Getting the executable
//!
//! `cargo test` builds a package's examples (but not with `--test NAME`). So add this crate as a dev-dependency, and an
//! example whose name no other package uses, such as `examples/cli-test-provider.rs`:
//!
//! ```text
//! fn main() -> std::process::ExitCode {
//!     oxisol_test_provider::main()
//! }
//! ```
//!
//! Then `install(&executable("cli-test-provider"), mirror, Protocol::V6)` puts it in a filesystem mirror as
//! `hashicorp/test` 1.0.0, so that a configuration needs neither `required_providers` nor a `provider` block.
//!
//! It speaks protocol 5 if `OXISOL_TEST_PROTOCOL` is `5` or its file name ends in `protocol5`, and otherwise 6. On 5 it
//! acts like an older provider: it has no nested attributes, plans no destroys, and must be asked for its schema first.
//!
//! # Types
//!
//! `schema.rs` has every argument. The provider's `folder` (by default `test-provider`) holds its objects and its log,
//! which tests read through [`Folder`].
//!
//! - `test_object` and `test_other`: a new `name` replaces the object, and its `id` is `NAME-1`, then `NAME-2`. Both
//!   import by id or identity, and take moves. Schema version 0 called `value` `text`; identity version 0 called `id` `key`.
//! - With `OXISOL_TEST_BETA_BLOCK` set, both have a `computed_block` on protocol 6, which the provider supplies if there is none.
//! - The `note` of a `provider_meta` block goes to the log with each create, update and delete.
//! - `data.test_lookup` finds an object by name, and tells about the provider's process.
//! - `ephemeral.test_lease`, the action `test_notify`, the list of `test_object`, and the functions `repeat` and `join`.
//!
//! # Faults
//!
//! A block's `faults = ["create error", "delete delay 50"]` or the lines of [`Folder::set_faults`] (`NAME create error`,
//! with `*` for any name) give an operation and what happens to it. The operations are `configure`, `validate`, `plan`,
//! `create`, `update`, `delete`, `read`, `import`, `lookup`, `open`, `renew`, `close`, `invoke` and `list`.
//!
//! | fault | effect |
//! | --- | --- |
//! | `error`, `warning` | a diagnostic on `name`; after an error nothing has changed |
//! | `exists` | an error which says that the object already exists |
//! | `partial` | a create or update takes effect, and returns the object with an error |
//! | `inconsistent` | a plan, create or update returns another `value` than it should |
//! | `unstable` | each plan gives another `zone` |
//! | `legacy` | a plan, create or update claims to come from the legacy SDK |
//! | `defer` | a plan or read is deferred |
//! | `remember` | a plan logs the private data of the earlier plan, if the client says that it stores that |
//! | `crash` | the process prints a panic and exits |
//! | `delay MILLISECONDS` | the operation waits |
//! | `await FILE` | it waits until that file is in the folder |
//! | `hang` | it waits until the provider is stopped; then, like the two above, it fails |

mod faults;
mod folder;
mod harness;
mod objects;
mod provider;
mod schema;
mod server;
mod tls;
mod values;

pub use folder::Folder;
pub use harness::{executable, install};
pub use oxisol_plugin::wire::Protocol;
pub use server::main;

/// Becomes a gRPC error.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
