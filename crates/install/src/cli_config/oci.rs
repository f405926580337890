//! The blocks that say how to sign in to OCI registries.

use std::path::{Path, PathBuf};

use super::decode::Decoder;
use super::syntax::Item;
use super::{CliConfig, Secret};
use crate::Result;
use crate::oci_repository::Repository;

#[derive(Clone, Debug, Default)]
pub(crate) struct OciSettings {
    /// The `oci_credentials` blocks, each with the prefix of the repositories that it is for.
    pub(crate) logins: Vec<(Repository, OciLogin)>,
    pub(crate) defaults: Option<OciDefaults>,
}

/// The `oci_default_credentials` block.
#[derive(Clone, Debug, Default)]
pub(crate) struct OciDefaults {
    /// The Docker-style files to read in place of the usual ones.
    pub(crate) files: Option<Vec<PathBuf>>,
    pub(crate) helper: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum OciLogin {
    Credential(OciCredential),
    /// The `NAME` of the program `docker-credential-NAME`.
    Helper(String),
}

#[derive(Clone, Debug)]
pub(crate) enum OciCredential {
    Password { user: String, password: Secret },
    OAuth { access_token: Option<Secret>, refresh_token: Secret },
}

impl Decoder<'_> {
    pub(super) fn oci_credentials(&self, block: &Item, config: &mut CliConfig) -> Result<()> {
        let prefix = Repository::parse_prefix(&block.name)
            .map_err(|why| self.error(block, &format!("In the label of oci_credentials, {why}.")))?;
        let is_same = |other: &Repository| other.registry == prefix.registry && other.name == prefix.name;
        if config.oci.logins.iter().any(|(other, _)| is_same(other)) {
            return Err(self.error(block, &format!("There is already an oci_credentials block for {}.", block.name)));
        }
        let text = |name| self.optional_text(block, name);
        let given = [
            text("username")?,
            text("password")?,
            text("access_token")?,
            text("refresh_token")?,
            text("docker_credentials_helper")?,
        ];
        let login = match given {
            [Some(user), Some(password), None, None, None] => {
                OciLogin::Credential(OciCredential::Password { user, password: Secret(password) })
            }
            [None, None, Some(access), Some(refresh), None] => OciLogin::Credential(OciCredential::OAuth {
                access_token: Some(Secret(access)),
                refresh_token: Secret(refresh),
            }),
            [None, None, None, None, Some(helper)] => OciLogin::Helper(helper),
            _ => {
                let detail = "oci_credentials takes either username and password, or access_token and refresh_token, \
                              or docker_credentials_helper.";
                return Err(self.error(block, detail));
            }
        };
        config.oci.logins.push((prefix, login));
        Ok(())
    }

    pub(super) fn oci_default_credentials(&self, block: &Item, config: &mut CliConfig) -> Result<()> {
        if config.oci.defaults.is_some() {
            return Err(self.error(block, "There may be only one oci_default_credentials block."));
        }
        let mut files = None;
        if let Some(list) = self.member(block, "docker_style_config_files")? {
            let folder = Path::new(&*self.source.name).parent().unwrap_or(Path::new(""));
            files = Some(self.list(list)?.iter().map(|path| folder.join(path)).collect());
        }
        if let Some(discovers) = self.member(block, "discover_ambient_credentials")?
            && !self.flag(discovers)?
        {
            files = Some(Vec::new());
        }
        let helper = self.optional_text(block, "docker_credentials_helper")?;
        config.oci.defaults = Some(OciDefaults { files, helper });
        Ok(())
    }

    fn optional_text(&self, block: &Item, name: &str) -> Result<Option<String>> {
        let Some(member) = self.member(block, name)? else { return Ok(None) };
        Ok(Some(self.text(member)?.to_owned()))
    }
}
