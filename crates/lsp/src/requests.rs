//! Gives each request to the feature that answers it.

use std::path::{Path, PathBuf};

use lsp_server::{ErrorCode, Request, RequestId, Response};
use lsp_types::Uri;
use lsp_types::request::{
    CodeActionRequest, Completion, DocumentSymbolRequest, Formatting, GotoDefinition, HoverRequest, InlayHintRequest,
    PrepareRenameRequest, References, Rename, Request as _, SignatureHelpRequest, WorkspaceSymbolRequest,
};
use oxisol_project::catch_panic;
use oxisol_syntax::Diagnostic;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::{Analysis, File};
use crate::features::{actions, completion, definition, formatting, hints, hover, renaming, signature, symbols};
use crate::publisher;
use crate::workspace::{Document, Workspace};

enum Refusal {
    InvalidParams(serde_json::Error),
    Failed(Diagnostic),
}

type Answer = Result<Value, Refusal>;

/// By what a feature needs.
enum Handler {
    Texts(fn(&Workspace, Value) -> Answer),
    Analysis(fn(&File<'_>, Value) -> Answer),
    /// An instance of the file's module. If the root module gives none, the module is analysed by itself.
    Instance(fn(&File<'_>, Value) -> Answer),
}

fn handler(method: &str) -> Option<Handler> {
    use Handler::{Analysis, Instance, Texts};
    Some(match method {
        DocumentSymbolRequest::METHOD => Texts(|texts, it| call(it, |it| Ok(symbols::in_document(texts, it)))),
        WorkspaceSymbolRequest::METHOD => Texts(|texts, it| call(it, |it| Ok(symbols::in_workspace(texts, it)))),
        Formatting::METHOD => Texts(|texts, it| call(it, |it| Ok(formatting::edits(texts, it)))),
        CodeActionRequest::METHOD => Analysis(|file, it| call(it, |it| Ok(actions::fixes(file, it)))),
        GotoDefinition::METHOD => Analysis(|file, it| call(it, |it| Ok(definition::find(file, it)))),
        InlayHintRequest::METHOD => Analysis(|file, it| call(it, |it| Ok(hints::of_loops(file, it)))),
        SignatureHelpRequest::METHOD => Analysis(|file, it| call(it, |it| Ok(signature::help(file, it)))),
        References::METHOD => Analysis(|file, it| call(it, |it| renaming::references(file, it))),
        PrepareRenameRequest::METHOD => Analysis(|file, it| call(it, |it| Ok(renaming::prepare(file, it)))),
        Rename::METHOD => Analysis(|file, it| call(it, |it| renaming::rename(file, it))),
        Completion::METHOD => Instance(|file, it| call(it, |it| Ok(completion::complete(file, it)))),
        HoverRequest::METHOD => Instance(|file, it| call(it, |it| Ok(hover::describe(file, it)))),
        _ => return None,
    })
}

fn call<P: DeserializeOwned, R: Serialize>(params: Value, feature: impl FnOnce(P) -> Result<R, Diagnostic>) -> Answer {
    let result = feature(serde_json::from_value(params).map_err(Refusal::InvalidParams)?).map_err(Refusal::Failed)?;
    Ok(serde_json::to_value(result).unwrap_or_default())
}

fn document_of<'w>(params: &Value, workspace: &'w Workspace) -> Option<(&'w Path, &'w Document)> {
    let (path, document) = workspace.document(&Uri::deserialize(&params["textDocument"]["uri"]).ok()?)?;
    Some((path, document))
}

/// `None` if the request needs no analysis, or is not about an open file.
pub(crate) fn root_to_analyse(request: &Request, workspace: &Workspace) -> Option<PathBuf> {
    match handler(&request.method)? {
        Handler::Texts(_) => None,
        Handler::Analysis(_) | Handler::Instance(_) => Some(document_of(&request.params, workspace)?.1.root.clone()),
    }
}

/// A request that lacks the analysis it needs gets an empty answer. The diagnostics then say what is wrong.
pub(crate) fn answer(request: Request, workspace: &Workspace, analysis: Option<&Analysis<'_>>) -> Response {
    let Request { id, method, params } = request;
    let Some(handler) = handler(&method) else {
        return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("Oxisol does not have {method}."));
    };
    respond(id, || {
        let file = || {
            let (path, document) = document_of(&params, workspace)?;
            Some(File::new(analysis?, path, document))
        };
        match handler {
            Handler::Texts(feature) => feature(workspace, params),
            Handler::Analysis(feature) => file().map_or(Ok(Value::Null), |file| feature(&file, params)),
            Handler::Instance(feature) => {
                let answer = file().and_then(|file| file.with_instances(|file| feature(file, params)));
                answer.unwrap_or(Ok(Value::Null))
            }
        }
    })
}

fn respond(id: RequestId, work: impl FnOnce() -> Answer) -> Response {
    let (code, message) = match catch_panic(work) {
        Ok(Ok(result)) => return Response::new_ok(id, result),
        Ok(Err(Refusal::InvalidParams(error))) => (ErrorCode::InvalidParams, error.to_string()),
        Ok(Err(Refusal::Failed(error))) => (ErrorCode::RequestFailed, publisher::message(&error)),
        Err(crash) => (ErrorCode::InternalError, publisher::message(&crash)),
    };
    Response::new_err(id, code as i32, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_the_answer_to_its_request_and_shows_no_value() {
        let error = respond(7.into(), || panic!("hunter2")).response_result.unwrap_err();
        assert_eq!(error.code, ErrorCode::InternalError as i32);
        assert!(error.message.starts_with("Oxisol crashed") && !error.message.contains("hunter2"));
    }
}
