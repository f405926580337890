//! Stores on loopback, written from each service's reference: only what the backends use, and in pages of one.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use oxisol_net::urls::{self, Url};
use parking_lot::Mutex;
use serde_json::json;

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) method: String,
    pub(crate) path: String,
    /// The query and the headers together.
    pub(crate) fields: BTreeMap<String, String>,
    pub(crate) body: String,
}

/// A status, headers with a line ending after each, and a body.
pub(crate) type Answer = (u16, String, String);

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) log: Arc<Mutex<Vec<Seen>>>,
}

type Objects = BTreeMap<String, String>;

impl Seen {
    pub(crate) fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }
}

pub(crate) fn answer(status: u16, body: impl ToString) -> Answer {
    (status, String::new(), body.to_string())
}

pub(crate) fn serve(mut handle: impl FnMut(&Seen) -> Answer + Send + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
    let log = server.log.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = receive(&stream);
            let (status, headers, body) = handle(&request);
            log.lock().push(request);
            let length = body.len();
            let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n");
            let _ = stream.write_all((head + &body).as_bytes());
        }
    });
    server
}

fn receive(stream: &TcpStream) -> Seen {
    let mut reader = BufReader::new(stream);
    let lines: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let words: Vec<_> = lines[0].split(' ').collect();
    let url = Url::parse(&format!("http://host{}", words[1])).unwrap();
    let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let fields: BTreeMap<_, _> = url.query_pairs().into_owned().chain(headers).collect();
    let mut body = String::new();
    let length = fields.get("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut body).unwrap();
    Seen { method: words[0].into(), path: urls::unescape(url.path()), fields, body }
}

/// The first name with the request's prefix that follows the one in the field `after`.
fn next_name<'a>(objects: &'a Objects, request: &Seen, after: &str) -> Option<&'a String> {
    objects.keys().find(|name| name.starts_with(request.field("prefix")) && name.as_str() > request.field(after))
}

fn xml_error(status: u16, code: &str) -> Answer {
    answer(status, format!("<Error><Code>{code}</Code></Error>"))
}

/// S3 with the bucket `bucket`, DynamoDB and STS, on one port. Each role's key is named after the role.
pub(crate) fn aws() -> impl FnMut(&Seen) -> Answer {
    let mut objects = Objects::new();
    let mut items = BTreeMap::new();
    move |request| {
        if let Some((_, operation)) = request.field("x-amz-target").split_once('.') {
            let input: serde_json::Value = serde_json::from_str(&request.body).unwrap();
            let id = input.get("Item").unwrap_or(&input["Key"])["LockID"].to_string();
            match operation {
                "PutItem" if input.get("ConditionExpression").is_some() && items.contains_key(&id) => {
                    return answer(400, json!({ "__type": "dynamodb#ConditionalCheckFailedException" }));
                }
                "PutItem" => {
                    items.insert(id.clone(), input["Item"].clone());
                }
                "DeleteItem" => {
                    items.remove(&id);
                }
                _ => {}
            }
            return answer(200, json!({ "Item": items.get(&id) }));
        }
        if request.path == "/" {
            let role = request.body.split("role%2F").nth(1).unwrap_or_default();
            let role: String = role.chars().take_while(char::is_ascii_alphabetic).collect();
            let credentials = format!(
                "<AccessKeyId>{role}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
                 <Expiration>2999-01-01T00:00:00Z</Expiration>"
            );
            let action = request.body.trim_start_matches("Action=").split('&').next().unwrap();
            let result = format!("<Credentials>{credentials}</Credentials><Account>111</Account>");
            return answer(
                200,
                format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"),
            );
        }
        let Some(key) = request.path.strip_prefix("/bucket/") else { return xml_error(404, "NoSuchBucket") };
        match request.method.as_str() {
            "GET" if key.is_empty() => {
                let page = |key| format!("<Key>{key}</Key><NextContinuationToken>{key}</NextContinuationToken>");
                let page =
                    next_name(&objects, request, "continuation-token").map(|key| page(key.replace('&', "&amp;")));
                answer(200, format!("<List>{}</List>", page.unwrap_or_default()))
            }
            "GET" => objects.get(key).map_or(xml_error(404, "NoSuchKey"), |body| answer(200, body)),
            "PUT" if request.field("if-none-match") == "*" && objects.contains_key(key) => {
                xml_error(412, "Precondition")
            }
            "PUT" => {
                objects.insert(key.into(), request.body.clone());
                answer(200, "")
            }
            _ => {
                objects.remove(key);
                answer(204, "")
            }
        }
    }
}

/// Cloud Storage with the bucket `bucket`.
pub(crate) fn gcs() -> impl FnMut(&Seen) -> Answer {
    let mut objects = Objects::new();
    move |request| {
        let missing = answer(404, json!({ "error": { "message": "Not Found" } }));
        let Some((_, rest)) = request.path.split_once("/storage/v1/b/bucket/o") else { return missing };
        let name = rest.strip_prefix('/').unwrap_or(request.field("name"));
        let generation = objects.get(name).map_or(0, |body| crc32fast::hash(body.as_bytes())).to_string();
        if request.fields.get("ifGenerationMatch").is_some_and(|wanted| *wanted != generation) {
            return answer(412, "");
        }
        match request.method.as_str() {
            "GET" if name.is_empty() => {
                let name = next_name(&objects, request, "pageToken");
                answer(200, json!({ "items": [{ "name": name }], "nextPageToken": name }))
            }
            "GET" => objects
                .get(name)
                .map_or(missing, |it| (200, format!("x-goog-generation: {generation}\r\n"), it.clone())),
            "POST" => {
                objects.insert(name.into(), request.body.clone());
                answer(200, "{}")
            }
            _ => objects.remove(name).map_or(missing, |_| answer(204, "")),
        }
    }
}

/// Blob storage with the container `bucket`.
pub(crate) fn azure() -> impl FnMut(&Seen) -> Answer {
    let mut blobs = Objects::new();
    let mut metadata = Objects::new();
    let mut leases = Objects::new();
    move |request| {
        let error = |status, code| (status, format!("x-ms-error-code: {code}\r\n"), String::new());
        let Some(name) = request.path.strip_prefix("/bucket") else { return error(404, "ContainerNotFound") };
        let name = name.trim_start_matches('/').to_owned();
        let own = request.fields.iter().filter(|(name, _)| name.starts_with("x-ms-meta-"));
        let own: String = own.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        match (request.method.as_str(), request.field("comp"), request.field("x-ms-lease-action")) {
            (_, "list", _) => {
                let page = |name| format!("<Name>{name}</Name><NextMarker>{name}</NextMarker>");
                let page = next_name(&blobs, request, "marker").map(|name| page(name.replace('&', "&amp;")));
                return answer(200, format!("<List>{}</List>", page.unwrap_or("<NextMarker/>".into())));
            }
            ("GET" | "HEAD", ..) if !blobs.contains_key(&name) => return error(404, "BlobNotFound"),
            ("GET" | "HEAD", ..) => return (200, metadata[&name].clone(), blobs[&name].clone()),
            (.., "acquire") if leases.contains_key(&name) => return error(409, "LeaseAlreadyPresent"),
            (.., "acquire") => {
                leases.insert(name, request.field("x-ms-proposed-lease-id").into());
            }
            _ if leases.get(&name) != request.fields.get("x-ms-lease-id") => return error(412, "LeaseIdMismatch"),
            (.., "release") => {
                leases.remove(&name);
            }
            ("DELETE", ..) => {
                blobs.remove(&name);
            }
            (_, "metadata", _) => {
                metadata.insert(name, own);
            }
            _ => {
                metadata.insert(name.clone(), own);
                blobs.insert(name, request.body.clone());
            }
        }
        answer(200, "")
    }
}

/// A state server that checks the lock's id on writes.
pub(crate) fn http() -> impl FnMut(&Seen) -> Answer {
    let mut state = None;
    let mut lock: Option<serde_json::Value> = None;
    move |request| {
        let input: serde_json::Value = serde_json::from_str(&request.body).unwrap_or_default();
        match (request.method.as_str(), &lock) {
            ("GET", _) => return state.as_ref().map_or(answer(404, ""), |state| answer(200, state)),
            (_, Some(held)) if held["ID"] != input["ID"] && held["ID"] != request.field("ID") => {
                return answer(423, held);
            }
            ("LOCK", Some(held)) => return answer(423, held),
            ("LOCK", None) => lock = Some(input),
            ("UNLOCK", _) => lock = None,
            _ => state = Some(request.body.clone()),
        }
        answer(200, "")
    }
}
