//! The server as an OpenID Connect issuer, so that clouds can trust a run without a stored secret.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use axum::Json;
use axum::extract::State;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::App;
use crate::error::{Error, Result};
use crate::http::{Route, routes};
use crate::store::{Db, Job, Organization, Project, RunPhase, Workspace, random_text};

/// Its key is made on first use, since that takes a while.
#[derive(Default)]
pub(crate) struct Issuer(OnceCell<KeyPair>);

/// Who a job is.
pub(crate) struct Subject {
    pub(crate) organization: Organization,
    pub(crate) project: Project,
    pub(crate) workspace: Workspace,
    run_id: String,
    phase: RunPhase,
}

impl Subject {
    pub(crate) async fn of(db: &Db, job: &Job) -> Result<Self> {
        let workspace: Workspace = db.get(&job.workspace_id).await?;
        let organization = db.get(&workspace.organization_id).await?;
        let project = db.get(&workspace.project_id).await?;
        Ok(Self { organization, project, workspace, run_id: job.run_id.clone(), phase: job.phase })
    }
}

impl Issuer {
    async fn key(&self, app: &App) -> Result<&KeyPair> {
        let load = || async {
            let stored = app.keys.secret(&app.db, "issuer", Self::generate_key).await?;
            KeyPair::from_pkcs8(&stored).map_err(Error::internal)
        };
        self.0.get_or_try_init(load).await
    }

    fn generate_key() -> Result<Vec<u8>> {
        let key = KeyPair::generate(KeySize::Rsa3072).map_err(Error::internal)?;
        let der = AsDer::<Pkcs8V1Der<'_>>::as_der(&key).map_err(Error::internal)?;
        Ok(der.as_ref().to_vec())
    }

    /// With HCP Terraform's claims, so that trust policies carry over.
    pub(crate) async fn sign(&self, app: &App, subject: &Subject, audience: &str) -> Result<String> {
        let Subject { organization, project, workspace, run_id, phase } = subject;
        let place = format!("organization:{}:project:{}:workspace:{}", organization.name, project.name, workspace.name);
        let key = self.key(app).await?;
        let now = Timestamp::now();
        let header = json!({ "typ": "JWT", "alg": "RS256", "kid": key_id(key) });
        let claims = json!({
            "iss": app.url,
            "aud": audience,
            "sub": format!("{place}:run_phase:{phase}"),
            "jti": random_text(32),
            "iat": now.as_second(),
            // For clocks that run a little behind.
            "nbf": now.as_second() - 5,
            "exp": (now + app.settings.run_time_limit).as_second(),
            "terraform_organization_id": organization.id,
            "terraform_organization_name": organization.name,
            "terraform_project_id": project.id,
            "terraform_project_name": project.name,
            "terraform_workspace_id": workspace.id,
            "terraform_workspace_name": workspace.name,
            "terraform_full_workspace": place,
            "terraform_run_id": run_id,
            "terraform_run_phase": phase,
        });
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(Error::internal)?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }
}

fn key_id(key: &KeyPair) -> String {
    hex::encode(digest(&SHA256, key.public_key().as_ref()))
}

pub(crate) fn routes() -> Vec<Route> {
    routes! { "/.well-known",
        "/openid-configuration": GET configuration;
        "/jwks": GET keys;
    }
}

async fn configuration(State(app): State<Arc<App>>) -> Json<Value> {
    Json(json!({
        "issuer": app.url,
        "jwks_uri": format!("{}/.well-known/jwks", app.url),
        "response_types_supported": ["id_token"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
        "scopes_supported": ["openid"],
        "claims_supported": ["sub", "aud", "exp", "iat", "iss", "jti", "nbf"],
    }))
}

async fn keys(State(app): State<Arc<App>>) -> Result<Json<Value>> {
    let key = app.issuer.key(&app).await?;
    let public = key.public_key();
    let n = BASE64.encode(public.modulus().big_endian_without_leading_zero());
    let e = BASE64.encode(public.exponent().big_endian_without_leading_zero());
    Ok(Json(json!({ "keys": [{ "kty": "RSA", "use": "sig", "alg": "RS256", "kid": key_id(key), "n": n, "e": e }] })))
}
