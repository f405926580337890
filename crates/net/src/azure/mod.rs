//! Signing in to Azure, and requests to a storage account's blobs.

mod account;
mod entra;

pub use self::account::{Account, BlobRequest, Headers};
