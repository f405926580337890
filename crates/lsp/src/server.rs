//! The loop over the editor's messages.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidChangeWorkspaceFolders, DidCloseTextDocument, DidOpenTextDocument,
    DidSaveTextDocument, Exit, Initialized, Notification as _,
};
use lsp_types::request::{Initialize, InlayHintRefreshRequest, RegisterCapability, Request as _, Shutdown};
use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWatchedFilesParams, DidChangeWorkspaceFoldersParams,
    DidCloseTextDocumentParams, DidOpenTextDocumentParams, DidSaveTextDocumentParams, Uri,
};
use oxisol_config::inputs::VariableFlag;
use oxisol_context::Context;
use oxisol_project::catch_panic;
use serde::Deserialize;
use serde_json::{Value, from_value};

use crate::analysis::{self, Analysis, KeptProviders};
use crate::capabilities::{self, Editor};
use crate::connection::Connection;
use crate::paths::{self, FileKind};
use crate::publisher::Publisher;
use crate::workspace::{Document, Workspace};
use crate::{requests, roots};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The editor asked the server to shut down.
    Orderly,
    /// The messages ended without that, or one could not be read.
    Abrupt,
}

/// Speaks the Language Server Protocol until the editor ends it. `variables` are given to every root module.
///
/// The thread needs a stack of [`oxisol_project::STACK_SIZE`].
pub fn serve(
    context: Context,
    variables: Vec<VariableFlag>,
    input: impl Read + Send + 'static,
    output: &mut dyn Write,
) -> io::Result<Ending> {
    let mut server = Server {
        connection: Connection::open(input, output)?,
        workspace: Workspace::new(context, variables),
        publisher: Publisher::default(),
        roots: BTreeMap::new(),
        outdated: BTreeSet::new(),
        phase: Phase::Starting,
    };
    server.run();
    Ok(if server.phase == Phase::ShutDown { Ending::Orderly } else { Ending::Abrupt })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

struct Server<'w> {
    connection: Connection<'w>,
    workspace: Workspace,
    publisher: Publisher,
    /// Those that have an open document, by folder.
    roots: BTreeMap<PathBuf, Root>,
    /// The roots whose diagnostics are older than their texts.
    outdated: BTreeSet<PathBuf>,
    phase: Phase,
}

#[derive(Default)]
struct Root {
    providers: KeptProviders,
    /// The folders of its modules, as of its last analysis.
    folders: BTreeSet<PathBuf>,
}

impl Server<'_> {
    fn run(&mut self) {
        loop {
            if !self.connection.has_message()
                && let Some(root) = self.outdated.first().cloned()
            {
                self.analyse(&root, None);
                continue;
            }
            match self.connection.receive() {
                Some(Message::Request(request)) => self.request(request),
                Some(Message::Notification(notification)) if notification.method != Exit::METHOD => {
                    // A notification has no answer in which to report a fault, and the panic's own lines are logged.
                    let _ = catch_panic(|| self.notification(notification));
                }
                _ => return,
            }
        }
    }

    fn request(&mut self, request: Request) {
        let refuse = |code: ErrorCode, why: &str| Response::new_err(request.id.clone(), code as i32, why.into());
        let response = match (self.phase, request.method.as_str()) {
            (Phase::Starting, Initialize::METHOD) => {
                self.initialize(&request.params);
                Response::new_ok(request.id, capabilities::offer())
            }
            (Phase::Starting, _) => refuse(ErrorCode::ServerNotInitialized, "The first request must be initialize."),
            (Phase::ShutDown, _) => refuse(ErrorCode::InvalidRequest, "The server has been shut down."),
            (Phase::Running, Shutdown::METHOD) => {
                self.phase = Phase::ShutDown;
                self.outdated.clear();
                Response::new_ok(request.id, ())
            }
            (Phase::Running, _) => match requests::root_to_analyse(&request, &self.workspace) {
                Some(root) => return self.analyse(&root, Some(request)),
                None => requests::answer(request, &self.workspace, None),
            },
        };
        self.connection.send(response);
    }

    fn initialize(&mut self, params: &Value) {
        self.phase = Phase::Running;
        self.workspace.editor = Editor::new(&params["capabilities"]);
        let listed = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        for uri in listed.chain([&params["rootUri"]]) {
            if let Ok(uri) = Uri::deserialize(uri) {
                self.add_folder(&uri);
            }
        }
    }

    fn add_folder(&mut self, uri: &Uri) {
        if let Some(folder) = paths::of_uri(uri).as_deref().map(paths::real_folder)
            && !self.workspace.folders.contains(&folder)
        {
            self.workspace.folders.push(folder);
        }
    }

    /// Analyses a root module, and keeps the analysis for as long as the next messages can use it.
    fn analyse(&mut self, folder: &Path, mut request: Option<Request>) {
        let Self { connection, workspace, publisher, outdated, .. } = self;
        let Root { providers, folders } = self.roots.entry(folder.to_owned()).or_default();
        let context = workspace.context_in(folder);
        let is_outdated = outdated.remove(folder);
        let use_analysis = |analysis: &Analysis<'_>| {
            *folders = analysis.folders().collect();
            if let Some(request) = request.take() {
                connection.send(requests::answer(request, workspace, Some(analysis)));
            }
            if is_outdated {
                publisher.publish(connection, workspace, &context, &analysis.diagnostics);
                // An edit in one file changes the hints in others, which the editor cannot know.
                if workspace.editor.refreshes_hints {
                    connection.request::<InlayHintRefreshRequest>(());
                }
            }
            answer_further_requests(connection, analysis, outdated.is_empty());
        };
        let outcome = catch_panic(|| analysis::of_root(workspace, &context, providers, use_analysis));

        if let Err(errors) = outcome.unwrap_or_else(|crash| Err(crash.into())) {
            publisher.publish(connection, workspace, &context, &analysis::of_failure(workspace, &context, errors));
        }
        if let Some(request) = request {
            connection.send(requests::answer(request, workspace, None));
        }
    }

    /// `None` for one that is malformed or that concerns no open file. The protocol has no answer for those.
    fn notification(&mut self, Notification { method, params }: Notification) -> Option<()> {
        if self.phase != Phase::Running {
            return None;
        }
        match method.as_str() {
            Initialized::METHOD if self.workspace.editor.watches_files => {
                self.connection.request::<RegisterCapability>(capabilities::watchers());
            }
            DidOpenTextDocument::METHOD => self.open(from_value(params).ok()?)?,
            DidChangeTextDocument::METHOD => self.change(from_value(params).ok()?)?,
            DidSaveTextDocument::METHOD => self.save(from_value(params).ok()?)?,
            DidCloseTextDocument::METHOD => self.close(from_value(params).ok()?)?,
            DidChangeWatchedFiles::METHOD => {
                for event in from_value::<DidChangeWatchedFilesParams>(params).ok()?.changes {
                    if let Some(path) = paths::of_uri(&event.uri) {
                        self.outdate(&path);
                    }
                }
            }
            DidChangeWorkspaceFolders::METHOD => self.change_folders(from_value(params).ok()?),
            _ => {}
        }
        Some(())
    }

    fn open(&mut self, DidOpenTextDocumentParams { text_document: opened }: DidOpenTextDocumentParams) -> Option<()> {
        let path = paths::of_uri(&opened.uri)?;
        let root = paths::folder_of(&path).to_owned();
        let document = Document { uri: opened.uri, text: opened.text.into(), version: opened.version, root };
        self.workspace.documents.insert(path.clone(), document);
        self.find_root(&path)
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) -> Option<()> {
        let path = paths::of_uri(&params.text_document.uri)?;
        let document = self.workspace.documents.get_mut(&path)?;
        document.version = params.text_document.version;
        for change in params.content_changes {
            document.change(change);
        }
        self.outdate(&path);
        Some(())
    }

    /// Saving is also how a user asks for another look, as after `init`, or after a module has lost its caller.
    fn save(&mut self, params: DidSaveTextDocumentParams) -> Option<()> {
        let (path, document) = self.workspace.document(&params.text_document.uri)?;
        let path = path.clone();
        let root = self.roots.get(&document.root);
        if !root.is_some_and(|root| root.folders.contains(paths::folder_of(&path))) {
            return self.find_root(&path);
        }
        self.outdate(&path);
        Some(())
    }

    fn close(&mut self, params: DidCloseTextDocumentParams) -> Option<()> {
        let path = paths::of_uri(&params.text_document.uri)?;
        // Changes that were not saved are gone, and the file on disk counts again.
        self.outdate(&path);
        self.workspace.documents.remove(&path);
        self.forget_unused_roots();
        Some(())
    }

    fn change_folders(&mut self, DidChangeWorkspaceFoldersParams { event }: DidChangeWorkspaceFoldersParams) {
        for removed in event.removed.iter().filter_map(|folder| paths::of_uri(&folder.uri)) {
            self.workspace.folders.retain(|folder| *folder != paths::real_folder(&removed));
        }
        for added in &event.added {
            self.add_folder(&added.uri);
        }
    }

    fn find_root(&mut self, path: &Path) -> Option<()> {
        let root = roots::root_of(&self.workspace, path);
        self.workspace.documents.get_mut(path)?.root = root;
        self.outdate(path);
        self.forget_unused_roots();
        Some(())
    }

    /// Marks each root module that may read the file.
    fn outdate(&mut self, path: &Path) {
        self.outdated.extend(self.workspace.documents.get(path).map(|document| document.root.clone()));
        // Variable files, and those that `init` writes, may lie anywhere below a root.
        let is_companion = FileKind::of(path) != FileKind::Configuration;
        for (folder, root) in &self.roots {
            if root.folders.contains(paths::folder_of(path)) || is_companion && path.starts_with(folder) {
                self.outdated.insert(folder.clone());
            }
        }
    }

    fn forget_unused_roots(&mut self) {
        let used: BTreeSet<&PathBuf> = self.workspace.documents.values().map(|document| &document.root).collect();
        self.outdated.retain(|folder| used.contains(folder));
        for (folder, _) in self.roots.extract_if(.., |folder, _| !used.contains(folder)) {
            self.publisher.withdraw(&mut self.connection, &self.workspace, &folder);
        }
    }
}

/// Goes on until a message comes that may change a text, or that needs another root module.
fn answer_further_requests(connection: &mut Connection<'_>, analysis: &Analysis<'_>, may_wait: bool) {
    let fits = |request: &Request| {
        let root = requests::root_to_analyse(request, analysis.workspace);
        request.method != Shutdown::METHOD && root.is_none_or(|root| root == analysis.context().folder())
    };
    while may_wait || connection.has_message() {
        match connection.receive() {
            Some(Message::Request(request)) if fits(&request) => {
                connection.send(requests::answer(request, analysis.workspace, Some(analysis)));
            }
            Some(other) => return connection.put_back(other),
            None => return,
        }
    }
}
