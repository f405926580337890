//! From one file's items to settings. Where two files set the same thing, the first wins.

use std::path::PathBuf;

use oxisol_context::Context;
use oxisol_model::ProviderSource;
use oxisol_syntax::{Diagnostic, Source};

use super::syntax::{self, Item, Node};
use super::{CliConfig, Method, MethodSource, NetworkMirror, Pattern, Secret, host_key};
use crate::{RepositoryTemplate, Result};

const METHODS: [&str; 5] = ["direct", "filesystem_mirror", "network_mirror", "oci_mirror", "dev_overrides"];

pub(super) struct Decoder<'a> {
    pub(super) source: &'a Source,
    pub(super) context: &'a Context,
}

impl Decoder<'_> {
    /// Other settings belong to other programs, and are passed over.
    pub(super) fn decode(&self, config: &mut CliConfig) -> Result<()> {
        for item in &syntax::parse(self.source)? {
            match item.name.as_str() {
                "plugin_cache_dir" if config.plugin_cache.is_none() => {
                    let path = self.expand(self.text(item)?);
                    if !path.is_empty() {
                        config.plugin_cache = Some(path.into());
                    }
                }
                "plugin_cache_may_break_dependency_lock_file" => {
                    config.trusts_plugin_cache |= self.text(item)? == "true"
                }
                "provider_installation" => self.installation(item, config)?,
                "credentials" => {
                    for host in self.items(item)? {
                        if let Some(token) = self.member(host, "token")? {
                            config.tokens.entry(host_key(&host.name)).or_insert(Secret(self.text(token)?.into()));
                        }
                    }
                }
                "credentials_helper" => {
                    for helper in self.items(item)? {
                        if config.helper.replace((helper.name.clone(), self.texts(helper, "args")?)).is_some() {
                            return Err(self.error(helper, "There may be only one credentials_helper."));
                        }
                    }
                }
                "oci_credentials" => {
                    for block in self.items(item)? {
                        self.oci_credentials(block, config)?;
                    }
                }
                "oci_default_credentials" => self.oci_default_credentials(item, config)?,
                "host" => {
                    for host in self.items(item)? {
                        let services = config.services.entry(host_key(&host.name)).or_default();
                        let given = self.member(host, "services")?.map(|it| self.items(it)).transpose()?;
                        for service in given.into_iter().flatten() {
                            services.entry(service.name.clone()).or_insert_with(|| service.node.to_json());
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn installation(&self, block: &Item, config: &mut CliConfig) -> Result<()> {
        if config.methods.is_some() {
            return Err(self.error(block, "There may be only one provider_installation block."));
        }
        let mut methods = Vec::new();
        for item in self.items(block)? {
            for members in self.objects(item)? {
                if item.name == "dev_overrides" {
                    self.dev_overrides(members, config)?;
                } else {
                    methods.push(self.method(item, members)?);
                }
            }
        }
        config.methods = Some(methods);
        Ok(())
    }

    fn dev_overrides(&self, members: &[Item], config: &mut CliConfig) -> Result<()> {
        for member in members {
            let source = ProviderSource::parse(&member.name).map_err(|why| self.error(member, &format!("{why}.")))?;
            config.dev_overrides.insert(source, PathBuf::from(self.text(member)?));
        }
        Ok(())
    }

    /// `members` are those of one of the blocks that `item` stands for.
    fn method(&self, item: &Item, members: &[Item]) -> Result<Method> {
        let member = |name: &str| members.iter().find(|member| member.name == name);
        let required = |name: &str| match member(name) {
            Some(member) => self.text(member),
            None => Err(self.error(item, &format!("{} needs a {name}.", item.name))),
        };
        let source = match item.name.as_str() {
            "direct" => MethodSource::Direct,
            "filesystem_mirror" => MethodSource::Folder(self.context.path(required("path")?)),
            "network_mirror" => MethodSource::Network(NetworkMirror {
                url: Secret(required("url")?.into()),
                trusts_all_hashes: member("trust_all_hashes").map_or(Ok(false), |it| self.flag(it))?,
            }),
            "oci_mirror" => {
                let template = RepositoryTemplate::from_hcl_template(required("repository_template")?);
                MethodSource::Oci(template.map_err(|why| self.error(item, &format!("In oci_mirror, {why}.")))?)
            }
            other => {
                let error = self.error(item, &format!("{other:?} is not a way to install providers."));
                return Err(error.suggest(other, METHODS));
            }
        };
        let include = self.patterns(member("include"))?;
        let method = Method { source, include, exclude: self.patterns(member("exclude"))? };
        // Otherwise two providers would share one repository, and one would be installed as the other.
        if let MethodSource::Oci(template) = &method.source
            && let Some(symbol) = template.missing_symbol(|part| method.has_wildcard(part))
        {
            let detail = format!("repository_template must refer to ${{{symbol}}}, unless include fixes that part.");
            return Err(self.error(item, &detail));
        }
        Ok(method)
    }

    fn patterns(&self, list: Option<&Item>) -> Result<Vec<Pattern>> {
        let Some(list) = list else { return Ok(Vec::new()) };
        let parse = |text: String| {
            let why = format!("{text:?} is not a pattern such as \"example.com/*/*\" or \"hashicorp/aws\".");
            Pattern::parse(&text).ok_or_else(|| self.error(list, &why))
        };
        self.list(list)?.into_iter().map(parse).collect()
    }

    /// Replaces `$NAME` and `${NAME}`.
    fn expand(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let braced = part.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let bare_end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
            let (name, rest) = braced.unwrap_or(part.split_at(bare_end));
            expanded += self.context.variable(name).unwrap_or_default();
            expanded += rest;
        }
        expanded
    }

    pub(super) fn error(&self, item: &Item, detail: &str) -> Diagnostic {
        syntax::invalid(self.source, item.span.start, detail)
    }

    pub(super) fn text<'a>(&self, item: &'a Item) -> Result<&'a str> {
        match &item.node {
            Node::Text(text) => Ok(text),
            _ => Err(self.error(item, &format!("{} must be a string.", item.name))),
        }
    }

    pub(super) fn flag(&self, item: &Item) -> Result<bool> {
        let flag = self.text(item).ok().and_then(|text| text.parse().ok());
        flag.ok_or_else(|| self.error(item, &format!("{} must be true or false.", item.name)))
    }

    pub(super) fn list(&self, item: &Item) -> Result<Vec<String>> {
        let text = |node: &Node| if let Node::Text(text) = node { Some(text.clone()) } else { None };
        let texts = if let Node::List(nodes) = &item.node { nodes.iter().map(text).collect() } else { None };
        texts.ok_or_else(|| self.error(item, &format!("{} must be a list of strings.", item.name)))
    }

    fn texts(&self, block: &Item, name: &str) -> Result<Vec<String>> {
        self.member(block, name)?.map_or(Ok(Vec::new()), |member| self.list(member))
    }

    /// JSON writes a repeated block as a list.
    fn objects<'a>(&self, item: &'a Item) -> Result<Vec<&'a [Item]>> {
        let nodes = if let Node::List(nodes) = &item.node { nodes } else { std::slice::from_ref(&item.node) };
        let objects = nodes.iter().map(|node| if let Node::Object(items) = node { Some(&items[..]) } else { None });
        objects.collect::<Option<_>>().ok_or_else(|| self.error(item, &format!("{} must be a block.", item.name)))
    }

    fn items<'a>(&self, item: &'a Item) -> Result<Vec<&'a Item>> {
        Ok(self.objects(item)?.into_iter().flatten().collect())
    }

    pub(super) fn member<'a>(&self, block: &'a Item, name: &str) -> Result<Option<&'a Item>> {
        Ok(self.items(block)?.into_iter().find(|member| member.name == name))
    }
}
