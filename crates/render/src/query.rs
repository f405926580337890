//! The results of `query`.

use std::io::{self, Write};

use oxisol_model::Listing;
use oxisol_value::Marks;
use unicode_width::UnicodeWidthStr;

use crate::json::Json;
use crate::progress::identity_text;
use crate::redactor::Redactor;
use crate::text::Text;
use crate::{JsonStream, Style};

/// A line for each object, and an empty one after each list that has any.
pub fn write_listings(out: &mut dyn Write, listings: &[Listing], style: Style) -> io::Result<()> {
    let mut text = Text::new(&Redactor::of_text_without_secrets(style));
    for Listing { address, results, .. } in listings.iter().filter(|listing| !listing.results.is_empty()) {
        let identities: Vec<_> = results.iter().map(|(object, _)| identity_text(&object.identity)).collect();
        let width = identities.iter().map(|identity| identity.width()).max().unwrap_or(0);
        for (identity, (object, _)) in identities.iter().zip(results) {
            text.untrusted(&format!("{address}   {identity}"));
            text.spaces(width - identity.width() + 3);
            text.untrusted_line(&object.display_name);
            text.spill(out)?;
        }
        text.push("\n");
    }
    text.flush(out)
}

impl JsonStream {
    pub fn listing(&self, Listing { address, config, identity_version, results }: &Listing) {
        let message = |kind, text, fields: &dyn Fn(&mut Json)| {
            self.info(kind, format_args!("{address}: {text}"), |json| {
                json.key(kind).object(|json| {
                    json.key("address").display(address);
                    json.key("resource_type").string(address.type_name());
                    fields(json);
                });
            });
        };
        message("list_start", "Starting query...", &|json| {
            if !config.is_null() {
                json.key("input_config").value(config);
            }
            let paths = config.marked_paths(Marks::SENSITIVE);
            if !paths.is_empty() {
                json.key("sensitive_attribute_paths").array(&paths, Json::display);
            }
        });
        for (object, blocks) in results {
            message("list_resource_found", "Result found", &|json| {
                json.key("display_name").string(&object.display_name);
                json.key("identity").value(&object.identity);
                json.key("identity_version").number(identity_version);
                if let Some(value) = &object.value {
                    json.key("resource_object").value(value);
                }
                if let Some(blocks) = blocks {
                    json.key("config").string(&blocks.resource);
                    json.key("import_config").string(&blocks.import);
                }
            });
        }
        message("list_complete", "List complete", &|json| json.key("total").number(results.len()));
    }
}
