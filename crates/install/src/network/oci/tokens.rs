//! Answering a registry's challenge. A credential is sent only once the registry has asked for one.

use std::collections::HashMap;

use oxisol_net::{Request, basic_authorization, block_on};
use oxisol_syntax::Diagnostic;
use parking_lot::Mutex;
use url::Url;

use crate::Result;
use crate::cli_config::OciCredential;
use crate::network::{Memo, Network};
use crate::oci_repository::Repository;

#[derive(Default)]
pub(in crate::network) struct OciLogins {
    /// The last `Authorization` header for each repository. A registry's token is good for only one of them.
    headers: Mutex<HashMap<String, String>>,
    /// What each helper said of each registry, since a helper may be slow or ask the user.
    pub(super) helper_answers: Memo<Result<Option<OciCredential>>>,
}

impl OciLogins {
    pub(in crate::network) fn header(&self, repository: &Repository) -> Option<String> {
        self.headers.lock().get(&repository.to_string()).cloned()
    }
}

impl Network<'_> {
    /// Finds another `Authorization` header for a repository, after the `WWW-Authenticate` header of a refusal. Gives
    /// `None` where there is nothing new to try. A token that has expired is renewed in the same way.
    pub(in crate::network) fn answer_challenge(
        &self,
        repository: &Repository,
        challenge: &str,
        refused: Option<&str>,
    ) -> Result<Option<String>> {
        let credential = self.oci_credential(repository)?;
        let (scheme, parameters) = challenge.trim().split_once(' ').unwrap_or((challenge, ""));
        let header = match (scheme.to_lowercase().as_str(), &credential) {
            ("basic", Some(OciCredential::Password { user, password })) => basic_authorization(user, &password.0),
            // A configured access token is tried first. Once it is refused, the refresh token gets another.
            ("bearer", Some(OciCredential::OAuth { access_token: Some(token), .. })) if refused.is_none() => {
                format!("Bearer {}", token.0)
            }
            ("bearer", _) => {
                format!("Bearer {}", self.fetch_token(repository, &parse_parameters(parameters), credential.as_ref())?)
            }
            _ => return Ok(None),
        };
        if refused == Some(&header) {
            return Ok(None);
        }
        self.oci_logins.headers.lock().insert(repository.to_string(), header.clone());
        Ok(Some(header))
    }

    fn fetch_token(
        &self,
        repository: &Repository,
        challenge: &HashMap<String, String>,
        credential: Option<&OciCredential>,
    ) -> Result<String> {
        let realm = challenge.get("realm").and_then(|realm| Url::parse(realm).ok());
        let Some(mut url) = realm.filter(|url| url.scheme() == "https") else {
            let detail = format!("{} does not name an https address for its tokens.", repository.registry);
            return Err(Diagnostic::error("Cannot sign in to the OCI registry", detail));
        };
        let own_scope = format!("repository:{}:pull", repository.name);
        let scope = challenge.get("scope").unwrap_or(&own_scope).as_str();
        let mut fields = Vec::from_iter(challenge.get("service").map(|service| ("service", service.as_str())));
        let mut request = if let Some(OciCredential::OAuth { refresh_token, .. }) = credential {
            fields.extend([("grant_type", "refresh_token"), ("refresh_token", &refresh_token.0)]);
            fields.extend([("client_id", "oxisol"), ("scope", scope)]);
            Request::new("POST", url).form(fields)
        } else {
            fields.extend(scope.split_whitespace().map(|scope| ("scope", scope)));
            url.query_pairs_mut().extend_pairs(fields);
            Request::new("GET", url)
        };
        if let Some(OciCredential::Password { user, password }) = credential {
            request = request.basic(user, &password.0);
        }
        let response = block_on(self.client.send(&request))?.success().map_err(|error| error.hint(hint(repository)))?;
        // Registries use either name, and may leave the other empty.
        let token = response.json_text("/access_token").ok().filter(|token| !token.is_empty());
        token.map_or_else(|| response.json_text("/token"), Ok)
    }
}

pub(in crate::network) fn hint(repository: &Repository) -> String {
    let registry = &repository.registry;
    format!("check the repository's name, then run `docker login {registry}` or add an oci_credentials block")
}

/// Reads `realm="https://a",scope="repository:b:pull,push"`. The names are given in lower case.
fn parse_parameters(mut text: &str) -> HashMap<String, String> {
    let mut parameters = HashMap::new();
    while let Some((name, rest)) = text.split_once('=') {
        let (value, rest) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        parameters.insert(name.trim_matches([',', ' ']).to_lowercase(), value.trim().to_owned());
        text = rest;
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_parameter_may_hold_commas_and_equals_signs() {
        let found = parse_parameters(r#"Realm="https://a.test/t?b=c", service=d,scope="repository:e:pull,push""#);
        let values = ["realm", "service", "scope"].map(|name| found[name].as_str());
        assert_eq!(values, ["https://a.test/t?b=c", "d", "repository:e:pull,push"]);
    }
}
