//! The four requests that the executor makes of the Kubernetes API.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use reqwest::{Certificate, Method, StatusCode};
use serde_json::{Value as Json, json};

use super::Kubernetes;
use crate::client::{builder, explain};
use crate::{Result, failure};

const ATTEMPTS: u32 = 5;
const PAUSE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Cluster {
    http: reqwest::Client,
    /// Read for each request, since the kubelet renews it.
    token_file: PathBuf,
    jobs: String,
    secrets: String,
}

impl Cluster {
    pub(super) fn new(settings: &Kubernetes) -> Result<Self> {
        let outside = |_| "The Kubernetes executor must run in a pod: KUBERNETES_SERVICE_HOST is not set.";
        let host = env::var("KUBERNETES_SERVICE_HOST").map_err(outside)?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let base = format!("https://{host}:{}", env::var("KUBERNETES_SERVICE_PORT").unwrap_or_else(|_| "443".into()));
        let read = |name| {
            let path = settings.account_folder.join(name);
            fs::read_to_string(&path).map_err(failure(&path))
        };
        let namespace = settings.namespace.clone().map_or_else(|| read("namespace"), Ok)?;
        let namespace = namespace.trim();
        if namespace.is_empty() || !namespace.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{namespace:?} is not a namespace's name."));
        }
        let invalid = |error| format!("The cluster's ca.crt cannot be used: {}.", explain(error));
        let roots = Certificate::from_pem_bundle(read("ca.crt")?.as_bytes()).map_err(invalid)?;
        Ok(Self {
            http: builder(&base)?.no_proxy().timeout(TIMEOUT).tls_certs_only(roots).build().map_err(invalid)?,
            token_file: settings.account_folder.join("token"),
            jobs: format!("{base}/apis/batch/v1/namespaces/{namespace}/jobs"),
            secrets: format!("{base}/api/v1/namespaces/{namespace}/secrets"),
        })
    }

    /// Gives the Job as it was stored.
    pub(super) async fn create_job(&self, name: &str, job: &Json) -> Result<Json> {
        match self.send(Method::POST, &self.jobs, Some(job), StatusCode::CONFLICT).await? {
            Some(created) => Ok(created),
            None => self.job(name).await?.ok_or_else(|| "It was deleted.".into()),
        }
    }

    pub(super) async fn create_secret(&self, secret: &Json) -> Result<()> {
        self.send(Method::POST, &self.secrets, Some(secret), StatusCode::CONFLICT).await.map(drop)
    }

    pub(super) async fn job(&self, name: &str) -> Result<Option<Json>> {
        self.send(Method::GET, &format!("{}/{name}", self.jobs), None, StatusCode::NOT_FOUND).await
    }

    /// With its pod and its Secret.
    pub(super) async fn delete_job(&self, name: &str) {
        let (url, options) = (format!("{}/{name}", self.jobs), json!({ "propagationPolicy": "Background" }));
        if let Err(why) = self.send(Method::DELETE, &url, Some(&options), StatusCode::NOT_FOUND).await {
            tracing::warn!(name, why, "a Kubernetes Job cannot be deleted");
        }
    }

    /// `None` for the status `expected`. A conflict is expected of a request that was repeated.
    async fn send(&self, method: Method, url: &str, body: Option<&Json>, expected: StatusCode) -> Result<Option<Json>> {
        let mut why = String::new();
        for attempt in 0..ATTEMPTS {
            tokio::time::sleep(PAUSE * attempt).await;
            let token = fs::read_to_string(&self.token_file).map_err(failure(&self.token_file))?;
            let request = self.http.request(method.clone(), url).bearer_auth(token.trim());
            match body.into_iter().fold(request, |request, body| request.json(body)).send().await {
                Err(error) => why = format!("Kubernetes cannot be reached: {}.", explain(error)),
                Ok(response) if response.status() == expected => return Ok(None),
                Ok(response) => match (response.status(), response.json::<Json>().await) {
                    (status, Ok(answer)) if status.is_success() => return Ok(Some(answer)),
                    (status, answer) => {
                        let answer = answer.unwrap_or_default();
                        why = format!("Kubernetes answered {status}: {}", answer["message"].as_str().unwrap_or(""));
                        if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS {
                            break;
                        }
                    }
                },
            }
        }
        Err(why)
    }
}
