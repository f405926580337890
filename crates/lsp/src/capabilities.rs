//! What the server offers, and what the editor can take.

use lsp_types::notification::{DidChangeWatchedFiles, Notification as _};
use lsp_types::{
    CodeActionKind, CodeActionOptions, CompletionOptions, InitializeResult, OneOf, Registration, RegistrationParams,
    RenameOptions, ServerCapabilities, ServerInfo, SignatureHelpOptions, TextDocumentSyncKind, TextDocumentSyncOptions,
    WorkspaceFoldersServerCapabilities, WorkspaceServerCapabilities,
};
use serde_json::{Value, json};

#[derive(Clone, Copy, Default)]
pub(crate) struct Editor {
    pub has_snippets: bool,
    pub watches_files: bool,
    pub refreshes_hints: bool,
}

impl Editor {
    /// The few flags are looked up one by one, so that a capability of an unexpected form cannot stop the server.
    pub(crate) fn new(capabilities: &Value) -> Self {
        let has = |pointer| capabilities.pointer(pointer) == Some(&Value::Bool(true));
        Self {
            has_snippets: has("/textDocument/completion/completionItem/snippetSupport"),
            watches_files: has("/workspace/didChangeWatchedFiles/dynamicRegistration"),
            refreshes_hints: has("/workspace/inlayHint/refreshSupport"),
        }
    }
}

pub(crate) fn offer() -> InitializeResult {
    let characters = |list: &[&str]| Some(list.iter().map(ToString::to_string).collect());
    let synchronization = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..Default::default()
    };
    let actions = CodeActionOptions { code_action_kinds: Some(vec![CodeActionKind::QUICKFIX]), ..Default::default() };
    let renames = RenameOptions { prepare_provider: Some(true), work_done_progress_options: Default::default() };
    let folders =
        WorkspaceFoldersServerCapabilities { supported: Some(true), change_notifications: Some(OneOf::Left(true)) };
    let capabilities = ServerCapabilities {
        text_document_sync: Some(synchronization.into()),
        hover_provider: Some(true.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: characters(&[".", "\""]),
            ..Default::default()
        }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: characters(&["(", ","]),
            ..Default::default()
        }),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(actions.into()),
        document_formatting_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(renames)),
        inlay_hint_provider: Some(OneOf::Left(true)),
        workspace: Some(WorkspaceServerCapabilities { workspace_folders: Some(folders), file_operations: None }),
        ..Default::default()
    };
    let server = ServerInfo { name: "oxisol".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    InitializeResult { capabilities, server_info: Some(server) }
}

/// Asks to hear of the files that other programs change, such as `git` and `init`.
pub(crate) fn watchers() -> RegistrationParams {
    let patterns = ["**/*.{tf,tofu,tfvars}", "**/*.{tf,tofu,tfvars}.json", "**/.terraform.lock.hcl", "**/modules.json"];
    let registration = Registration {
        id: "files".into(),
        method: DidChangeWatchedFiles::METHOD.into(),
        register_options: Some(json!({ "watchers": patterns.map(|pattern| json!({ "globPattern": pattern })) })),
    };
    RegistrationParams { registrations: vec![registration] }
}
