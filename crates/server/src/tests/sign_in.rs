//! Invitations, passwords and sessions. The interoperability suite signs in at an identity provider.

use serde_json::json;

use super::browser::Browser;
use super::harness::Server;
use crate::service::users;
use crate::store::{User, sql};

const PASSWORD: &str = "correct horse battery";
const SIGN_IN: &str = "/sign-in/actions/password";

/// Makes the administrator `ada`. Gives her browser, and the path that accepted the invitation.
async fn set_up(server: &Server) -> (Browser<'_>, String) {
    let accept = format!("{}/actions/accept", users::invitation(&server.app.db, "", None).await.unwrap());
    let mut browser = Browser::stranger(server);
    browser.post(&accept, &[("name", "ada"), ("password", "short"), ("again", "short")]).await.refused(422, "12 to");
    assert_eq!(
        browser.post(&accept, &[("name", "Ada"), ("password", PASSWORD), ("again", PASSWORD)]).await.text,
        "/app"
    );
    (browser, accept)
}

#[tokio::test]
async fn the_first_link_works_once_and_stores_only_a_hash() {
    let server = Server::start().await;
    let (mut ada, accept) = set_up(&server).await;
    ada.get("/admin/users").await.ok();
    let fields = [("name", "eve"), ("password", PASSWORD), ("again", PASSWORD)];
    Browser::stranger(&server).post(&accept, &fields).await.refused(404, "has been used");
    let user: User = server.app.db.one(sql!("WHERE name = 'ada'")).await.unwrap();
    assert!(user.password_hash.unwrap().starts_with("$argon2id$"));
}

#[tokio::test]
async fn guessing_is_cut_off_even_with_the_right_password() {
    let server = Server::start().await;
    let (mut ada, _) = set_up(&server).await;
    let mut guesser = Browser::stranger(&server);
    guesser.post(SIGN_IN, &[("name", "nobody"), ("password", "guess")]).await.refused(422, "is wrong");
    for _ in 0..10 {
        guesser.post(SIGN_IN, &[("name", "ada"), ("password", "guess")]).await.refused(422, "is wrong");
    }
    guesser.post(SIGN_IN, &[("name", "ada"), ("password", PASSWORD)]).await.refused(429, "Too many");
    assert!(ada.get("/admin/audit").await.ok().text.contains("user.sign_in_failed"));
    server.app.db.execute(sql!("UPDATE tallies SET ends_at = 1")).await.unwrap();
    assert_eq!(guesser.post(SIGN_IN, &[("name", "ada"), ("password", PASSWORD)]).await.text, "/app");
}

#[tokio::test]
async fn a_session_ends_on_signing_out_and_on_a_new_password() {
    let server = Server::start().await;
    let (mut first, _) = set_up(&server).await;
    let mut second = Browser::stranger(&server);
    let planted = second.session.clone();
    second.post(SIGN_IN, &[("name", "ada"), ("password", PASSWORD)]).await;
    assert_ne!(second.session, planted);
    second.get("/app").await.ok();

    let fields = [("current", PASSWORD), ("password", "another long phrase"), ("again", "another long phrase")];
    first.post("/app/settings/password/actions/change", &fields).await;
    second.get("/app").await.refused(303, "/sign-in");
    first.get("/app").await.ok();
    let kept = first.session.clone();
    first.post("/app/actions/sign-out", &[]).await;
    first.session = kept;
    first.get("/app").await.refused(303, "/sign-in");
}

#[tokio::test]
async fn a_suspension_ends_the_sessions_and_a_new_link_the_password_too() {
    let server = Server::start().await;
    let (mut ada, _) = set_up(&server).await;
    let user: User = server.app.db.one(sql!("")).await.unwrap();
    let act = async |action| server.post(&format!("admin/users/{}/actions/{action}", user.id), json!({})).await.ok();
    let credentials = [("name", "ada"), ("password", PASSWORD)];
    act("suspend").await;
    Browser::stranger(&server).post(SIGN_IN, &credentials).await.refused(403, "suspended");
    act("unsuspend").await;
    ada.get("/app").await.refused(303, "/sign-in");

    assert_eq!(ada.post(SIGN_IN, &credentials).await.text, "/app");
    act("invite").await;
    ada.get("/app").await.refused(303, "/sign-in");
    ada.post(SIGN_IN, &credentials).await.refused(422, "is wrong");
}

#[tokio::test]
async fn a_refusal_gives_its_real_cause() {
    let server = Server::start().await;
    let (mut ada, _) = set_up(&server).await;
    let fields = [("current", "a guess"), ("password", "another long phrase"), ("again", "another long phrase")];
    ada.post("/app/settings/password/actions/change", &fields).await.refused(422, "The current password is wrong");

    server.workspace("shop").await;
    for page in ["/app/settings/tokens", "/app/acme/workspaces/shop"] {
        assert!(!ada.get(page).await.ok().text.contains("oxisol login"), "{page}");
    }

    let mut browser = Browser::stranger(&server);
    let credentials = [("name", "ada"), ("password", PASSWORD)];
    let second_tab = browser.form("/sign-in", "password").await.with(&credentials);
    browser.post(SIGN_IN, &credentials).await;
    browser.submit(&second_tab).await.refused(403, "You signed in as ada after that page was opened");
}

#[tokio::test]
async fn a_login_token_is_named_by_its_user_or_by_its_address_and_time() {
    // The example of RFC 7636.
    const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
    const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
    const REDIRECT: &str = "redirect_uri=http://localhost:10000/login";
    let server = Server::start().await;
    let (mut ada, _) = set_up(&server).await;
    let page = format!(
        "/oauth/authorization?response_type=code&code_challenge_method=S256&code_challenge={CHALLENGE}&{REDIRECT}"
    );
    for (typed, name) in [("laptop", ">laptop<"), ("", ">login from 127.0.0.1 at 2")] {
        let form = ada.form(&page, "approve").await.with(&[("description", typed)]);
        let answer = ada.submit(&form).await.text;
        let code = answer.split_once('?').unwrap().1;
        let request = format!("grant_type=authorization_code&{code}&code_verifier={VERIFIER}&{REDIRECT}");
        server.send("", "POST", "/oauth/token", request).await.ok();
        ada.get("/app/settings/tokens").await.refused(200, name);
    }
}
