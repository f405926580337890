//! `resource`, `data`, `ephemeral`, `action` and `list` blocks, and provisioners.

use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::{Block, Body, BodySchema, Code, Content, Diagnostic, Traversal};

use super::{Decoder, schema};
use crate::{Lifecycle, OnFailure, Provisioner, Reference, Resource, Settings, Subject, When};

fn repeatable() -> BodySchema {
    BodySchema::new().optional(["count", "for_each", "provider"])
}

fn with_lifecycle() -> BodySchema {
    repeatable().optional(["depends_on"]).block("lifecycle", []).block("locals", []).block("_", [])
}

impl Decoder<'_> {
    pub(super) fn resource(&mut self, block: &Block, lifecycle_overrides: &[Block]) -> Resource {
        let (mode, schema) = match block.kind.as_str() {
            "data" => (Mode::Data, schema!(with_lifecycle())),
            "ephemeral" => (Mode::Ephemeral, schema!(with_lifecycle())),
            "action" => (Mode::Action, schema!(repeatable().block("config", []))),
            "list" => {
                let list = schema!(repeatable().optional(["include_resource", "limit"]).block("config", []));
                (Mode::List, list)
            }
            _ => (Mode::Managed, schema!(with_lifecycle().block("connection", []).block("provisioner", ["type"]))),
        };
        let name = ResourceName { mode, type_name: self.label(block, 0), name: self.label(block, 1) };
        let (content, body) = if matches!(mode, Mode::Action | Mode::List) {
            let content = self.content(&block.body, schema);
            let config = self.single(&content, "config").map(|config| config.body.clone());
            (content, config.unwrap_or_else(|| Body::new(Vec::new(), Vec::new(), block.body.span)))
        } else {
            let (content, rest) = self.partial_content(&block.body, schema);
            let body = self.unescape(&content, rest);
            (content, body)
        };
        self.refuse_reserved(block, &content, &[], &["locals"]);
        if mode == Mode::List && content.get("provider").is_none() {
            let error = Diagnostic::error("Missing required argument", "A list block must name its \"provider\".");
            self.report(error.code(Code::MissingArgument).at(block.header_span));
        }

        let mut lifecycle = Lifecycle::default();
        let mut enabled = None;
        if let Some(original) = self.single(&content, "lifecycle") {
            enabled = self.lifecycle(original, mode, &mut lifecycle);
        }
        for newer in lifecycle_overrides {
            enabled = self.override_lifecycle(newer, mode, &mut lifecycle).or(enabled);
        }
        let (provisioners, connection) = self.provisioners(&content);
        let expr = |name: &str| content.get(name).map(|attribute| attribute.expr.clone());
        Resource {
            body,
            repetition: self.repetition(&content, enabled.as_ref()),
            provider: self.provider_argument(&content, &name.type_name, block.header_span),
            depends_on: self.depends_on(&content),
            lifecycle,
            provisioners,
            connection,
            check: None,
            include_resource: expr("include_resource"),
            limit: expr("limit"),
            span: block.header_span,
            type_span: block.labels[0].span,
            name,
        }
    }

    /// The provisioners of a block, and the connection that they share.
    pub(super) fn provisioners(&mut self, content: &Content) -> (Vec<Provisioner>, Option<Settings>) {
        let provisioners: Vec<_> = content.blocks_of("provisioner").map(|block| self.provisioner(block)).collect();
        let connection = self.connection(content);
        let on_destroy: Vec<_> = provisioners.iter().filter(|provisioner| provisioner.when == When::Destroy).collect();
        for provisioner in &on_destroy {
            self.check_destroy_references(&provisioner.body);
        }
        for own_connection in on_destroy.iter().filter_map(|provisioner| provisioner.connection.as_ref()) {
            self.check_destroy_references(&own_connection.body);
        }
        if let Some(shared) = &connection
            && !on_destroy.is_empty()
        {
            self.check_destroy_references(&shared.body);
        }
        (provisioners, connection)
    }

    fn provisioner(&mut self, block: &Block) -> Provisioner {
        const KINDS: [&str; 3] = ["local-exec", "remote-exec", "file"];
        let kind = block.labels[0].text.clone();
        if ["chef", "habitat", "puppet", "salt-masterless"].contains(&kind.as_str()) {
            let detail = format!("The {kind} provisioner was removed in Terraform 0.15.");
            let hint = "run the tool from a remote-exec provisioner, or from the machine's user data";
            let summary = format!("The \"{kind}\" provisioner has been removed");
            self.report(Diagnostic::error(summary, detail).at(block.labels[0].span).hint(hint));
        } else if !KINDS.contains(&kind.as_str()) {
            let detail = format!("There is no provisioner \"{kind}\", only {}.", KINDS.join(", "));
            self.report(
                Diagnostic::error("Missing required provisioner plugin", detail)
                    .at(block.labels[0].span)
                    .suggest(&kind, KINDS),
            );
        }
        let schema = schema!(
            BodySchema::new()
                .optional(["when", "on_failure"])
                .block("connection", [])
                .block("lifecycle", [])
                .block("_", [])
        );
        let (content, rest) = self.partial_content(&block.body, schema);
        self.refuse_reserved(block, &content, &[], &["lifecycle"]);
        let when = self.keyword(&content, "when", &[("create", When::Create), ("destroy", When::Destroy)]);
        let on_failure =
            self.keyword(&content, "on_failure", &[("fail", OnFailure::Fail), ("continue", OnFailure::Continue)]);
        Provisioner {
            kind,
            body: self.unescape(&content, rest),
            when: when.unwrap_or(When::Create),
            on_failure: on_failure.unwrap_or(OnFailure::Fail),
            connection: self.connection(&content),
            span: block.header_span,
        }
    }

    fn check_destroy_references(&mut self, body: &Body) {
        // Nested blocks are refused when the provisioner's own schema is applied.
        let (attributes, _) = body.attributes();
        for traversal in attributes.iter().flat_map(|attribute| oxisol_lang::free_traversals(&attribute.expr)) {
            self.check_destroy_reference(traversal);
        }
    }

    fn check_destroy_reference(&mut self, traversal: &Traversal) {
        use Subject::{Applying, CountIndex, EachKey, PathCwd, PathModule, PathRoot, SelfObject, Workspace};
        let Some(reference) = self.diagnostics.take(Reference::parse(traversal)) else { return };
        let subject = reference.subject;
        if !matches!(
            subject,
            SelfObject | CountIndex | EachKey | PathModule | PathRoot | PathCwd | Workspace | Applying
        ) {
            let detail = format!(
                "{subject} may be gone by the time of the destroy. A destroy provisioner and its connection can refer only \
                 to self, count.index, each.key, path and terraform."
            );
            let hint = format!("store {subject} in an argument of the resource, and read it through self");
            let error = Diagnostic::error("Invalid reference from destroy provisioner", detail);
            self.report(error.at(traversal.span()).hint(hint));
        }
    }
}
