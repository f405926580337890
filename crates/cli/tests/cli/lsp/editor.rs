//! An editor that talks to `oxisol lsp` over its standard input and output.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::harness::{Project, Run};

pub(super) struct Editor<'p> {
    project: &'p Project,
    server: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
    /// The open files, by name.
    pub texts: BTreeMap<String, String>,
    /// The latest for each file, by URI.
    diagnostics: BTreeMap<String, Vec<Value>>,
}

impl<'p> Editor<'p> {
    pub(super) fn start(project: &'p Project) -> Self {
        Self::start_with(project, "lsp")
    }

    pub(super) fn start_with(project: &'p Project, line: &str) -> Self {
        let mut editor = Self::uninitialized(project, line);
        let capabilities =
            json!({ "textDocument": { "completion": { "completionItem": { "snippetSupport": true } } } });
        editor.request("initialize", json!({ "rootUri": editor.uri(""), "capabilities": capabilities }));
        editor.notify("initialized", json!({}));
        editor
    }

    pub(super) fn uninitialized(project: &'p Project, line: &str) -> Self {
        let mut server = project.start(line);
        let output = BufReader::new(server.stdout.take().unwrap());
        Self { project, server, output, last_id: 0, texts: BTreeMap::new(), diagnostics: BTreeMap::new() }
    }

    pub(super) fn uri(&self, name: &str) -> String {
        let folder = self.project.path("").canonicalize().unwrap();
        format!("file://{}/{name}", folder.display()).replace(' ', "%20")
    }

    fn name_of(&self, uri: &Value) -> String {
        uri.as_str().unwrap().strip_prefix(&self.uri("")).unwrap().replace("%20", " ")
    }

    fn send(&mut self, message: &Value) {
        let text = message.to_string();
        write!(self.server.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert_ne!(self.output.read_line(&mut header).unwrap(), 0, "the server has ended");
        }
        let mut text = vec![0; header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
        self.output.read_exact(&mut text).unwrap();
        serde_json::from_slice(&text).unwrap()
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// The whole response, which has a `result` or an `error`.
    pub(super) fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        loop {
            let message = self.receive();
            if message["method"] == "textDocument/publishDiagnostics" {
                let list = message["params"]["diagnostics"].as_array().unwrap().clone();
                self.diagnostics.insert(message["params"]["uri"].as_str().unwrap().into(), list);
            } else if message["method"].is_null() {
                assert_eq!(message["id"], self.last_id);
                return message;
            }
        }
    }

    #[track_caller]
    pub(super) fn request(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.exchange(method, params);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub(super) fn open(&mut self, name: &str) {
        self.type_text(name, &self.project.read(name));
    }

    /// Gives a file this text in the editor, and not on the disk.
    pub(super) fn type_text(&mut self, name: &str, text: &str) {
        let uri = self.uri(name);
        if self.texts.insert(name.into(), text.into()).is_none() {
            let document = json!({ "uri": uri, "languageId": "terraform", "version": 1, "text": text });
            return self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        }
        let change = json!({ "textDocument": { "uri": uri, "version": 2 }, "contentChanges": [{ "text": text }] });
        self.notify("textDocument/didChange", change);
    }

    pub(super) fn document(&self, name: &str) -> Value {
        json!({ "textDocument": { "uri": self.uri(name) } })
    }

    /// The parameters for a request at the `|` in `place`, whose text must occur in the open file.
    #[track_caller]
    pub(super) fn at(&self, name: &str, place: &str) -> Value {
        let text = &self.texts[name];
        let start = text.find(&place.replace('|', "")).unwrap_or_else(|| panic!("{name} has no {place}"));
        let before = &text[..start + place.find('|').unwrap()];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let mut params = self.document(name);
        params["position"] = json!({ "line": before.matches('\n').count(), "character": column });
        params
    }

    /// The diagnostics of a file, once the server has caught up with every open one.
    pub(super) fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        // A request has its root module analysed. It is answered before the diagnostics are sent, and the next one after.
        for open in self.texts.keys().cloned().collect::<Vec<_>>() {
            self.request("textDocument/hover", self.at(&open, "|"));
            self.request("textDocument/hover", self.at(&open, "|"));
        }
        self.diagnostics.get(&self.uri(name)).cloned().unwrap_or_default()
    }

    /// Each diagnostic as `LINE summary`, in the order of the lines.
    pub(super) fn problems(&mut self, name: &str) -> Vec<String> {
        let mut all = self.diagnostics(name);
        all.sort_by_key(|diagnostic| line_of(&diagnostic["range"]));
        let summary =
            |diagnostic: &Value| diagnostic["message"].as_str().unwrap().split(':').next().unwrap().to_owned();
        all.iter().map(|diagnostic| format!("{} {}", line_of(&diagnostic["range"]), summary(diagnostic))).collect()
    }

    #[track_caller]
    pub(super) fn hover(&mut self, name: &str, place: &str) -> String {
        let hover = self.request("textDocument/hover", self.at(name, place));
        hover["contents"]["value"].as_str().unwrap_or_default().to_owned()
    }

    /// The labels, in the order in which an editor lists them.
    #[track_caller]
    pub(super) fn complete(&mut self, name: &str, place: &str) -> Vec<String> {
        let items = self.request("textDocument/completion", self.at(name, place));
        let mut items = items.as_array().cloned().unwrap_or_default();
        items.sort_by_key(|item| item["sortText"].as_str().unwrap().to_owned());
        items.iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
    }

    /// A location as `FILE:LINE`.
    pub(super) fn place_of(&self, location: &Value) -> String {
        format!("{}:{}", self.name_of(&location["uri"]), line_of(&location["range"]))
    }

    /// Makes a workspace edit, and saves each file that it changes.
    pub(super) fn apply(&mut self, edit: &Value) {
        for change in edit["documentChanges"].as_array().unwrap() {
            if change["kind"] == "create" {
                self.project.write(&self.name_of(&change["uri"]), "");
                continue;
            }
            let name = self.name_of(&change["textDocument"]["uri"]);
            let before = self.texts.get(&name).cloned().unwrap_or_else(|| self.project.read(&name));
            // As editors do, it keeps a byte order mark out of the text that positions count.
            let (mark, text) = before.split_at(if before.starts_with('\u{feff}') { 3 } else { 0 });
            let after = edited(text, &change["edits"]);
            self.project.write(&name, &format!("{mark}{after}"));
            self.type_text(&name, &after);
        }
    }

    pub(super) fn finish(mut self) -> Run {
        self.request("shutdown", Value::Null);
        self.exit()
    }

    pub(super) fn exit(mut self) -> Run {
        self.notify("exit", Value::Null);
        Run::of(self.server)
    }
}

/// Counted from 1.
pub(super) fn line_of(range: &Value) -> u64 {
    range["start"]["line"].as_u64().unwrap() + 1
}

pub(super) fn edited(text: &str, edits: &Value) -> String {
    let mut units: Vec<u16> = text.encode_utf16().collect();
    let line_ends = units.iter().enumerate().filter(|(_, unit)| **unit == u16::from(b'\n'));
    let line_starts: Vec<usize> = [0].into_iter().chain(line_ends.map(|(offset, _)| offset + 1)).collect();
    let offset = |position: &Value| {
        line_starts[position["line"].as_u64().unwrap() as usize] + position["character"].as_u64().unwrap() as usize
    };
    let mut edits: Vec<&Value> = edits.as_array().unwrap().iter().collect();
    edits.sort_by_key(|edit| offset(&edit["range"]["start"]));
    for edit in edits.into_iter().rev() {
        let range = offset(&edit["range"]["start"])..offset(&edit["range"]["end"]);
        units.splice(range, edit["newText"].as_str().unwrap().encode_utf16());
    }
    String::from_utf16(&units).unwrap()
}
