//! Invitations, passwords and sessions. The interoperability suite signs in at an identity provider.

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
