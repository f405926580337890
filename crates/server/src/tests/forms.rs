//! Forms that are sent twice, or late.

use serde_json::json;

use super::browser::{Browser, Form, revealed};
use super::harness::{Reply, Server, body};
use super::pages::administrator;
use crate::store::{Receipt, Run, Token, TokenKind, sql};

const PASSWORD: &str = "correct horse battery";
const SHOP: &str = "/app/acme/workspaces/shop";

/// Both requests leave before either answer arrives. The browser keeps the second's cookie.
async fn double_click(browser: &mut Browser<'_>, form: &Form) -> [Reply; 2] {
    let mut earlier = browser.clone();
    tokio::join!(earlier.submit(form), browser.submit(form)).into()
}

#[tokio::test]
async fn a_form_that_reaches_two_replicas_acts_once() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let mut here = administrator(&server, "root").await;
    let mut there = Browser::stranger(&replica);
    there.session = here.session.clone();
    server.upload(&server.workspace("shop").await).await;

    let form = here.form(SHOP, "start").await.with(&[("kind", "plan")]);
    let (first, second) = tokio::join!(here.submit(&form), there.submit(&form));
    assert_eq!((first.status, &first.text), (303, &second.text));
    assert_eq!(server.app.db.count::<Run>(sql!("")).await.unwrap(), 1);

    let again = here.form(SHOP, "start").await.with(&[("kind", "plan")]);
    assert_ne!(here.submit(&again).await.text, first.text);
}

#[tokio::test]
async fn a_repeat_shows_the_same_secret_which_the_database_cannot_tell() {
    let server = Server::start().await;
    let db = &server.app.db;
    let mut root = administrator(&server, "root").await;
    let form = root.form("/app/settings/tokens", "tokens").await.with(&[("description", "laptop")]);
    let [first, second] = double_click(&mut root, &form).await.map(revealed);
    assert_eq!(first, second);
    assert_eq!(db.count::<Token>(sql!("WHERE kind = ?", TokenKind::Api)).await.unwrap(), 1);
    let receipt: Receipt = db.one(sql!("")).await.unwrap();
    assert!(!String::from_utf8_lossy(&receipt.sealed_result.unwrap()).contains(&first));

    administrator(&server, "eve").await.submit(&form).await.refused(403, "signed in as eve");
    db.execute(sql!("UPDATE receipts SET created_at = created_at - 3600000000")).await.unwrap();
    let late = root.submit(&form).await;
    assert!(!late.text.contains(&first));
    late.refused(409, "sent before");
    assert_eq!(db.count::<Token>(sql!("WHERE kind = ?", TokenKind::Api)).await.unwrap(), 1);
}

#[tokio::test]
async fn double_clicks_invite_a_user_and_set_and_change_the_password() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    let form = root.form("/admin/users", "create").await.with(&[("name", "kim")]);
    let [link, same] = double_click(&mut root, &form).await.map(revealed);
    assert_eq!(link, same);

    let mut kim = Browser::stranger(&server);
    let path = link.strip_prefix(&server.app.url).unwrap();
    let form = kim.form(path, "accept").await.with(&[("password", PASSWORD), ("again", PASSWORD)]);
    assert_eq!(double_click(&mut kim, &form).await.map(|reply| reply.text), ["/app"; 2]);
    // This click comes after the new cookie.
    assert_eq!(kim.submit(&form).await.text, "/app");
    let mut other = Browser::stranger(&server);
    other.submit(&form).await;
    other.get("/app").await.refused(303, "/sign-in");

    let typed = [("current", PASSWORD), ("password", "another long phrase"), ("again", "another long phrase")];
    let form = kim.form("/app/settings/password", "change").await.with(&typed);
    for reply in double_click(&mut kim, &form).await {
        reply.refused(303, "saved=1");
    }
    kim.get("/app").await.ok();
}

#[tokio::test]
async fn a_secret_is_added_once_and_never_comes_back() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    let workspace = server.workspace("shop").await;
    let page = format!("{SHOP}/variables");
    let typed = [("key", "token"), ("value", "hunter2-hunter2"), ("sensitive", "on")];
    let form = root.form(&page, "variables").await.with(&typed);
    assert_eq!(double_click(&mut root, &form).await.map(|reply| reply.status), [303; 2]);

    let taken = root.form(&page, "variables").await.with(&typed);
    let id = server.get(&format!("workspaces/{workspace}/vars")).await.json()["data"][0]["id"].clone();
    let edit = root.form(&format!("{page}?edit={}", id.as_str().unwrap()), "update").await;
    for form in [taken, edit.with(&[("value", "hunter2-hunter3"), ("description", &"long ".repeat(200))])] {
        let refused = root.submit(&form).await;
        assert!(refused.status == 422 && !refused.text.contains("hunter2"), "{}", refused.text);
    }
}

#[tokio::test]
async fn stale_settings_undo_nothing_and_come_back_with_both_changes() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    let workspace = format!("workspaces/{}", server.workspace("shop").await);
    let stale = root.form(&format!("{SHOP}/settings"), "update").await.with(&[("description", "mine")]);
    let project = server.post("organizations/acme/projects", json!({ "name": "other" })).await.id();
    server.call("PATCH", &workspace, body(json!({ "allow-destroy-plan": false }), &[("project", &project)])).await.ok();

    let conflict = root.submit(&stale).await;
    let merged = Form::parse(conflict.text.split_once("<main").unwrap().1);
    conflict.refused(409, "“Project”, “Allow plans that destroy everything”");
    assert_eq!(root.submit(&merged).await.status, 303);
    let saved = server.get(&workspace).await.json()["data"].take();
    assert_eq!(saved["attributes"]["description"], "mine");
    assert_eq!(saved["attributes"]["allow-destroy-plan"], false);
    assert_eq!(saved["relationships"]["project"]["data"]["id"], project);
}

#[tokio::test]
async fn a_stale_team_variable_or_forced_unlock_is_refused() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    let workspace = server.workspace("shop").await;

    let access = |is_on| json!({ "name": "ci", "organization-access": { "manage-workspaces": is_on } });
    let team = server.post("organizations/acme/teams", access(true)).await.id();
    let stale = root.form(&format!("/app/acme/teams/{team}"), "update").await.with(&[("name", "cd")]);
    server.patch(&format!("teams/{team}"), access(false)).await.ok();
    root.submit(&stale).await.refused(409, "Manage all workspaces");

    let variables = format!("workspaces/{workspace}/vars");
    let id = server.post(&variables, json!({ "key": "k", "value": "one", "category": "env" })).await.id();
    let stale = root.form(&format!("{SHOP}/variables?edit={id}"), "update").await.with(&[("description", "d")]);
    server.patch(&format!("{variables}/{id}"), json!({ "value": "two" })).await.ok();
    root.submit(&stale).await.refused(409, "“Value”");
    assert_eq!(server.get(&variables).await.each("value"), ["two"]);

    server.act(&workspace, "lock").await.ok();
    let stale = root.form(SHOP, "force-unlock").await;
    server.act(&workspace, "unlock").await.ok();
    administrator(&server, "kim").await.post(&format!("{SHOP}/actions/lock"), &[]).await;
    root.submit(&stale).await.refused(409, "the lock");
    let fresh = root.form(SHOP, "force-unlock").await;
    assert_eq!(root.submit(&fresh).await.status, 303);
}

#[tokio::test]
async fn a_description_keeps_its_lines() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    let workspace = format!("workspaces/{}", server.workspace("shop").await);
    server.patch(&workspace, json!({ "description": "one\ntwo" })).await.ok();
    let variable = json!({ "key": "k", "category": "env", "description": "one\ntwo" });
    let id = server.post(&format!("{workspace}/vars"), variable).await.id();
    for page in [format!("{SHOP}/settings"), format!("{SHOP}/variables?edit={id}")] {
        let form = root.form(&page, "update").await;
        // Only a text area posts CRLF.
        assert_eq!(form.fields["description"], "one\r\ntwo");
        assert_eq!(root.submit(&form).await.status, 303);
    }
    assert_eq!(server.get(&workspace).await.attributes()["description"], "one\ntwo");
    assert_eq!(server.get(&format!("{workspace}/vars")).await.each("description"), ["one\ntwo"]);
}
