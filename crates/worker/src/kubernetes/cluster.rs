//! The four requests that the executor makes of the Kubernetes API.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use oxisol_context::Context;
use oxisol_net::{Client, Proxies, Request, Roots};
use serde_json::{Value as Json, json};

use super::Kubernetes;
use crate::client::{self, describe_status};
use crate::{Result, failure};

const ATTEMPTS: u32 = 5;
const PAUSE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30);

const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;

pub(super) struct Cluster {
    http: Client,
    /// Read for each request, since the kubelet renews it.
    token_file: PathBuf,
    jobs: String,
    secrets: String,
}

impl Cluster {
    pub(super) fn new(context: &Context, settings: &Kubernetes) -> Result<Self> {
        let outside = "The Kubernetes executor must run in a pod: KUBERNETES_SERVICE_HOST is not set.";
        let host = context.variable("KUBERNETES_SERVICE_HOST").ok_or(outside)?;
        let port = context.variable("KUBERNETES_SERVICE_PORT").unwrap_or("443");
        let is_ipv6 = host.contains(':');
        let base = if is_ipv6 { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let read = |name| {
            let path = settings.account_folder.join(name);
            fs::read_to_string(context.resolve(&path)).map_err(failure(&path))
        };
        let namespace = match &settings.namespace {
            Some(namespace) => namespace.clone(),
            None => read("namespace")?,
        };
        let namespace = namespace.trim();
        if namespace.is_empty() || !namespace.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{namespace:?} is not a namespace's name."));
        }
        let roots = Roots::from_pem(&read("ca.crt")?).ok_or("The cluster's ca.crt holds no certificate in PEM.")?;
        let mut options = client::options(context, &base)?;
        options.roots = Some(roots);
        // The API is inside the cluster, where no proxy leads.
        options.proxies = Proxies::default();
        Ok(Self {
            http: Client::new(options),
            token_file: context.resolve(&settings.account_folder).join("token"),
            jobs: format!("{base}/apis/batch/v1/namespaces/{namespace}/jobs"),
            secrets: format!("{base}/api/v1/namespaces/{namespace}/secrets"),
        })
    }

    /// Gives the Job as it was stored.
    pub(super) async fn create_job(&self, name: &str, job: &Json) -> Result<Json> {
        match self.send("POST", &self.jobs, Some(job), CONFLICT).await? {
            Some(created) => Ok(created),
            None => self.job(name).await?.ok_or_else(|| "It was deleted.".into()),
        }
    }

    pub(super) async fn create_secret(&self, secret: &Json) -> Result<()> {
        self.send("POST", &self.secrets, Some(secret), CONFLICT).await.map(drop)
    }

    pub(super) async fn job(&self, name: &str) -> Result<Option<Json>> {
        self.send("GET", &format!("{}/{name}", self.jobs), None, NOT_FOUND).await
    }

    /// With its pod and its Secret.
    pub(super) async fn delete_job(&self, name: &str) {
        let url = format!("{}/{name}", self.jobs);
        let options = json!({ "propagationPolicy": "Background" });
        if let Err(why) = self.send("DELETE", &url, Some(&options), NOT_FOUND).await {
            tracing::warn!(name, why, "a Kubernetes Job cannot be deleted");
        }
    }

    /// `None` for the status `expected`. A conflict is expected of a request that was repeated.
    async fn send(&self, method: &str, url: &str, body: Option<&Json>, expected: u16) -> Result<Option<Json>> {
        let mut why = String::new();
        for attempt in 0..ATTEMPTS {
            tokio::time::sleep(PAUSE * attempt).await;
            let token = fs::read_to_string(&self.token_file).map_err(failure(&self.token_file))?;
            let mut request = Request::new(method, url).bearer(token.trim()).timeout(TIMEOUT);
            if let Some(body) = body {
                request = request.json(body);
            }
            let response = match self.http.send_once(&request).await {
                Ok(response) => response,
                Err(error) => {
                    why = format!("Kubernetes cannot be reached: {}.", error.reason);
                    continue;
                }
            };
            let status = response.status;
            if status == expected {
                return Ok(None);
            }
            let answer = response.json();
            if (200..300).contains(&status) && !answer.is_null() {
                return Ok(Some(answer));
            }
            let message = answer["message"].as_str().unwrap_or_default();
            why = format!("Kubernetes answered {}: {message}", describe_status(status));
            let is_final = (400..500).contains(&status) && status != 429;
            if is_final {
                break;
            }
        }
        Err(why)
    }
}
