//! The DynamoDB table that holds locks, and the digest of each state.

use std::sync::Arc;

use oxisol_net::aws::Aws;
use oxisol_net::{Response, block_on};
use serde_json::{Value, json};

use crate::{LockError, LockInfo, Result};

#[derive(Clone)]
pub(super) struct Table {
    pub(super) aws: Arc<Aws>,
    pub(super) name: String,
}

impl Table {
    pub(super) fn lock(&self, item: &str, info: &LockInfo) -> Result<(), LockError> {
        let entry = json!({ "LockID": { "S": item }, "Info": { "S": info.to_json() } });
        let response =
            self.call("PutItem", json!({ "Item": entry, "ConditionExpression": "attribute_not_exists(LockID)" }))?;
        if response.code() == "ConditionalCheckFailedException" {
            return info.check_is(self.holder(item)?);
        }
        Ok(response.success().map(drop)?)
    }

    pub(super) fn exists(&self, item: &str) -> Result<bool> {
        let input = json!({ "Key": { "LockID": { "S": item } } });
        Ok(!self.call_if_present("GetItem", input)?.is_null())
    }

    pub(super) fn holder(&self, item: &str) -> Result<Option<Box<LockInfo>>> {
        Ok(self.get(item, "Info")?.and_then(|text| LockInfo::from_json(text.as_bytes())))
    }

    /// As in Terraform, a table that cannot be read does not shut the state away. A reader often may reach only the
    /// bucket.
    pub(super) fn digest(&self, item: &str) -> Option<String> {
        self.get(&format!("{item}-md5"), "Digest").unwrap_or_else(|error| {
            log::warn!("The state is read without checking its digest: {}", error.detail);
            None
        })
    }

    pub(super) fn set_digest(&self, item: &str, digest: Option<&str>) -> Result<()> {
        let item = format!("{item}-md5");
        let Some(digest) = digest else { return self.delete(&item) };
        let entry = json!({ "LockID": { "S": item }, "Digest": { "S": digest } });
        self.call_if_present("PutItem", json!({ "Item": entry }))?;
        Ok(())
    }

    pub(super) fn delete(&self, item: &str) -> Result<()> {
        self.call_if_present("DeleteItem", json!({ "Key": { "LockID": { "S": item } } }))?;
        Ok(())
    }

    fn get(&self, item: &str, field: &str) -> Result<Option<String>> {
        let input = json!({ "Key": { "LockID": { "S": item } }, "ConsistentRead": true });
        let answer = self.call_if_present("GetItem", input)?;
        Ok(answer["Item"][field]["S"].as_str().filter(|text| !text.is_empty()).map(str::to_owned))
    }

    /// Gives null if the table does not exist, since it then holds no lock and no digest. An apply may have deleted it.
    fn call_if_present(&self, operation: &str, input: Value) -> Result<Value> {
        let response = self.call(operation, input)?;
        if response.code() == "ResourceNotFoundException" {
            return Ok(Value::Null);
        }
        Ok(response.success()?.json())
    }

    fn call(&self, operation: &str, mut input: Value) -> Result<Response> {
        input["TableName"] = self.name.as_str().into();
        block_on(self.aws.call("dynamodb", &format!("DynamoDB_20120810.{operation}"), &input))
    }
}
