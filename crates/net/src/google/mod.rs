//! Signing in to Google Cloud, and objects in Cloud Storage.

mod bucket;
mod credentials;

pub use self::bucket::{Bucket, Object};
