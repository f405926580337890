//! Builds the graph: first a node for each declaration, then an edge for each reference.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_config::body::guess_schema;
use oxisol_config::{BoundBody, Config, IgnoreChanges, Import, ModuleId, ModuleNode, ProviderBlock, Resource};
use oxisol_model::{BlockAddress, Mode, ProviderAddress, ProviderCatalog, Schema};
use oxisol_syntax::{Code, Diagnostics};
use petgraph::graph::DiGraph;

use super::paths::check_path;
use super::{Block, Graph, Node, NodeId, NodeKind, ProviderNode, Symbols};
use crate::{providers, provision};

impl<'c> Graph<'c> {
    /// Adds its errors and warnings to `diagnostics`. After an error, the graph is fit only for looking things up.
    pub(crate) fn build(
        config: &'c Config,
        catalog: &dyn ProviderCatalog,
        is_outline: bool,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut graph = Self {
            config,
            nodes: DiGraph::new(),
            symbols: Vec::with_capacity(config.modules.len()),
            providers: HashMap::default(),
            is_outline,
            errors_if_evaluated: BTreeMap::new(),
            references: Default::default(),
            cycle_groups: Vec::new(),
            group_positions: HashMap::default(),
            order: Vec::new(),
            upstream: OnceCell::new(),
        };
        let mut imports: HashMap<BlockAddress, Vec<(ModuleId, &Import)>> = HashMap::default();
        for (id, node) in config.modules.iter().enumerate() {
            for import in &node.module.imports {
                imports.entry(import.to.block(&node.path)).or_default().push((id, import));
            }
        }
        for id in 0..config.modules.len() {
            graph.declare_module(id, catalog, &mut imports, diagnostics);
        }
        graph.link(diagnostics);
        if diagnostics.has_errors() && !config.is_draft {
            return graph;
        }
        // A draft is still evaluated as far as the cycle allows, and must not look for groups that were never made.
        if diagnostics.take(graph.sort()).is_none() && graph.cycle_groups.is_empty() {
            graph.group_positions.clear();
        }
        graph
    }

    fn declare_module(
        &mut self,
        module: ModuleId,
        catalog: &dyn ProviderCatalog,
        imports: &mut HashMap<BlockAddress, Vec<(ModuleId, &'c Import)>>,
        diagnostics: &mut Diagnostics,
    ) {
        let config = self.config;
        let is_outline = self.is_outline;
        let node = &config.modules[module];
        let call = self.nodes.add_node(Node { module, kind: NodeKind::Call });
        let closed = self.nodes.add_node(Node { module, kind: NodeKind::Closed });
        self.nodes.add_edge(call, closed, ());
        if let Some(parent) = node.parent {
            self.nodes.add_edge(self.symbols[parent].call, call, ());
            self.nodes.add_edge(closed, self.symbols[parent].closed, ());
        }
        let mut add = |kind: NodeKind<'c>| -> NodeId {
            // A provider that nothing uses must have nothing waiting for it.
            let is_awaited = !matches!(kind, NodeKind::Provider(_));
            let id = self.nodes.add_node(Node { module, kind });
            self.nodes.add_edge(call, id, ());
            if is_awaited {
                self.nodes.add_edge(id, closed, ());
            }
            id
        };

        let declared = &*node.module;
        let mut symbols = Symbols { call, closed, ..Symbols::default() };
        symbols.variables.extend(declared.variables.iter().map(|(name, it)| (&**name, add(NodeKind::Variable(it)))));
        symbols.locals.extend(declared.locals.iter().map(|(name, it)| (&**name, add(NodeKind::Local(it)))));
        symbols.outputs.extend(declared.outputs.iter().map(|(name, it)| (&**name, add(NodeKind::Output(it)))));
        for (name, resource) in &declared.resources {
            let bound = bind_block(config, module, resource, catalog, is_outline);
            let mut block = match diagnostics.take(bound) {
                Some(block) => block,
                None if config.is_draft => bind_draft_block(config, module, resource, catalog),
                None => {
                    let source = &node.provider(&resource.provider).address.source;
                    if let Ok(schema) = providers::resource_schema(catalog, source, name, None) {
                        symbols.unfitting_schemas.insert(name, schema);
                    }
                    continue;
                }
            };
            block.imports = imports.remove(&block.address).unwrap_or_default();
            let id = add(NodeKind::Block(Box::new(block)));
            symbols.blocks.insert(name, id);
            if !resource.lifecycle.action_triggers.is_empty() {
                add(NodeKind::Triggers(id));
            }
        }
        for check in declared.checks.values() {
            add(NodeKind::Check(check));
        }
        for block in declared.provider_blocks.values() {
            let Some(source) = declared.provider_sources.get(&block.name.local) else { continue };
            let address =
                ProviderAddress { module: node.path.clone(), source: source.clone(), alias: block.name.alias.clone() };
            let body = bind_provider(&address, block, catalog);
            let id = add(NodeKind::Provider(Box::new(ProviderNode { address: address.clone(), config: block, body })));
            self.providers.insert(address, id);
        }
        self.symbols.push(symbols);
    }
}

fn bind_provider(
    address: &ProviderAddress,
    block: &ProviderBlock,
    catalog: &dyn ProviderCatalog,
) -> Result<BoundBody, Diagnostics> {
    BoundBody::bind(&block.body, &catalog.schema(&address.source)?.provider().block)
}

pub(crate) fn bind_block<'c>(
    config: &'c Config,
    module: ModuleId,
    resource: &'c Resource,
    catalog: &dyn ProviderCatalog,
    is_outline: bool,
) -> Result<Block<'c>, Diagnostics> {
    let node = &config.modules[module];
    let provider = &node.provider(&resource.provider).address;
    let name = &resource.name;
    let is_guessed = is_outline && catalog.schema(&provider.source).is_err();
    let mut schema = if is_guessed {
        guessed_schema(resource)
    } else {
        providers::resource_schema(catalog, &provider.source, name, Some(resource.type_span))?
    };
    let mut bound = BoundBody::bind(&resource.body, &schema.block);
    if !is_guessed && bound.as_ref().is_err_and(|errors| errors.iter().any(|it| it.has_code(Code::MissingArgument))) {
        catalog.schema(&provider.source)?.refresh();
        schema = providers::resource_schema(catalog, &provider.source, name, Some(resource.type_span))?;
        bound = BoundBody::bind(&resource.body, &schema.block);
    }
    let mut diagnostics = Diagnostics::new();
    let mut body = diagnostics.take(bound);
    if is_outline && let Some(body) = &mut body {
        body.mark_generated_blocks();
    }
    let provisioners = diagnostics.take(provision::bind(&resource.provisioners, resource.connection.as_ref()));
    if let IgnoreChanges::Paths(paths) = &resource.lifecycle.ignore_changes
        && !is_guessed
    {
        for ignored in paths {
            diagnostics.take(check_path(&schema.block, &ignored.path, name).map_err(|error| error.at(ignored.span)));
        }
    }
    let provider_meta = match name.mode {
        Mode::Managed | Mode::Data if !is_guessed => providers::meta(config, module, &provider.source, catalog)?,
        _ => None,
    };
    match (body, provisioners) {
        (Some(body), Some(provisioners)) if diagnostics.is_empty() => {
            Ok(Block { is_guessed, provider_meta, provisioners, ..unlinked(node, resource, schema, body) })
        }
        _ => Err(diagnostics),
    }
}

/// The parts of a block that fit its schema, so that the others' mistakes hide neither theirs nor their values.
fn bind_draft_block<'c>(
    config: &'c Config,
    module: ModuleId,
    resource: &'c Resource,
    catalog: &dyn ProviderCatalog,
) -> Block<'c> {
    let node = &config.modules[module];
    let source = &node.provider(&resource.provider).address.source;
    let known = catalog.schema(source).ok().and_then(|all| all.resource(resource.name.mode, &resource.name.type_name));
    let is_guessed = known.is_none();
    let schema = known.unwrap_or_else(|| guessed_schema(resource));
    let (mut body, _) = BoundBody::bind_partly(&resource.body, &schema.block);
    body.mark_generated_blocks();
    Block { is_guessed, ..unlinked(node, resource, schema, body) }
}

fn guessed_schema(resource: &Resource) -> Arc<Schema> {
    Arc::new(Schema { block: guess_schema(&resource.body), ..Schema::default() })
}

fn unlinked<'c>(node: &ModuleNode, resource: &'c Resource, schema: Arc<Schema>, body: BoundBody) -> Block<'c> {
    Block {
        address: BlockAddress { module: node.path.clone(), resource: resource.name.clone() },
        config: resource,
        provider: node.provider(&resource.provider).address.clone(),
        schema,
        is_guessed: false,
        body,
        provider_meta: None,
        provisioners: Vec::new(),
        imports: Vec::new(),
        depends_on: Vec::new(),
        self_reference: None,
        names_itself: false,
        uses_caller: false,
        dependencies: OnceCell::new(),
    }
}
