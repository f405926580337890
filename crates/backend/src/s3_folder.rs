//! A blocking form of [`oxisol_net::S3Folder`], until the workspace server uses that one.

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_net::block_on;

use crate::Result;

pub struct S3Folder(oxisol_net::S3Folder);

impl S3Folder {
    pub fn new(url: &str) -> Result<Self> {
        let context = Context::of_process().map_err(crate::files::failure("Cannot find the current folder", "."))?;
        oxisol_net::S3Folder::new(&context, url).map(Self)
    }

    pub fn location(&self) -> String {
        self.0.location()
    }

    pub fn get(&self, name: &str) -> Result<Option<Bytes>> {
        block_on(self.0.get(name))
    }

    pub fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        block_on(self.0.put(name, bytes))
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        block_on(self.0.delete(name))
    }
}
