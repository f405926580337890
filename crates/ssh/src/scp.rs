//! The sending side of the SCP protocol: each record is a line, which the host's `scp -t` acknowledges.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use russh::ChannelStream;
use russh::client::Msg;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use walkdir::WalkDir;

use crate::connect::Connection;
use crate::{Error, LocalPath, Platform, Source};

/// As in Terraform, local permissions are not carried over.
const FILE_MODE: u32 = 0o644;
const FOLDER_MODE: u32 = 0o755;
/// The name that content gets when its destination is a folder.
const CONTENT_NAME: &str = "tf-file-content";
const LONGEST_COMPLAINT: u64 = 4096;

pub(crate) async fn upload(connection: &Connection, source: &Source, destination: &str) -> Result<(), Error> {
    match source {
        Source::Content(content) => write(connection, content, destination, FILE_MODE).await,
        Source::Path(path) if path.absolute.is_dir() => upload_folder(connection, path, destination).await,
        Source::Path(path) => {
            let mut sink = Sink::open(connection, "-t", &file_destination(destination)).await?;
            sink.local_file(path).await?;
            sink.finish().await
        }
    }
}

/// The mode applies only if the file is new.
pub(crate) async fn write(connection: &Connection, content: &[u8], path: &str, mode: u32) -> Result<(), Error> {
    let mut sink = Sink::open(connection, "-t", &file_destination(path)).await?;
    sink.file(CONTENT_NAME.as_ref(), mode, content.len() as u64, content).await?;
    sink.finish().await
}

/// Terraform names a file after the last part of its destination, so one sent to `/srv/app/` is `/srv/app/app`.
fn file_destination(destination: &str) -> String {
    match Path::new(destination).file_name() {
        Some(name) if destination.ends_with('/') => format!("{destination}{}", name.display()),
        _ => destination.to_owned(),
    }
}

async fn upload_folder(connection: &Connection, folder: &LocalPath, destination: &str) -> Result<(), Error> {
    let is_contents = matches!(folder.written.to_string_lossy().rsplit('/').next(), Some("" | "." | ".."));
    // Without -d, each entry in turn would become the destination if that is not a folder yet.
    let mut sink = Sink::open(connection, if is_contents { "-rdt" } else { "-rt" }, destination).await?;
    // The receiver enters a folder at its `D` record, and leaves it at an `E` record. `depth` follows where it is.
    let top = usize::from(is_contents);
    let mut depth = top;
    for entry in WalkDir::new(&folder.absolute).min_depth(top).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| unreadable_entry(folder, &error))?;
        sink.leave(depth - entry.depth()).await?;
        depth = entry.depth();
        if entry.file_type().is_dir() {
            sink.record('D', FOLDER_MODE, 0, entry.file_name()).await?;
            depth += 1;
        } else {
            sink.local_file(&folder.descendant(entry.path())).await?;
        }
    }
    sink.leave(depth - top).await?;
    sink.finish().await
}

fn unreadable_entry(folder: &LocalPath, error: &walkdir::Error) -> Error {
    let entry = folder.descendant(error.path().unwrap_or(&folder.absolute));
    match error.io_error() {
        Some(reason) => entry.unreadable(reason),
        None => entry.unreadable("it is a link to a folder that holds it"),
    }
}

fn broken(error: io::Error) -> Error {
    Error::new("The upload broke off. Check that the host is still up, and that it has scp.", error)
}

/// The channel to one `scp -t`.
struct Sink(BufReader<ChannelStream<Msg>>);

impl Sink {
    async fn open(connection: &Connection, flags: &str, destination: &str) -> Result<Self, Error> {
        if connection.platform == Platform::Unix && destination.starts_with("~/") {
            let summary = "A remote path cannot start with ~/. Leave it out: relative paths start in the home folder.";
            return Err(Error::new(summary, destination));
        }
        let command = format!("scp {flags} {}", connection.platform.word(destination)?);
        let channel = connection.session.channel_open_session().await?;
        channel.exec(false, command).await?;
        let mut sink = Self(BufReader::new(channel.into_stream()));
        sink.acknowledged().await?;
        Ok(sink)
    }

    async fn local_file(&mut self, path: &LocalPath) -> Result<(), Error> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(path.unreadable("it is neither a file nor a folder"));
        }
        let file = tokio::fs::File::open(&path.absolute).await.map_err(|error| path.unreadable(error))?;
        self.file(path.absolute.file_name().unwrap_or_default(), FILE_MODE, metadata.len(), file).await
    }

    async fn file(&mut self, name: &OsStr, mode: u32, size: u64, content: impl AsyncRead + Unpin) -> Result<(), Error> {
        self.record('C', mode, size, name).await?;
        let mut content = BufReader::with_capacity(256 * 1024, content.take(size));
        if tokio::io::copy_buf(&mut content, &mut self.0).await.map_err(broken)? < size {
            return Err(Error::new(
                "The source cannot be read.",
                format!("{}: it shrank during the upload.", name.display()),
            ));
        }
        self.send(b"\0").await
    }

    async fn record(&mut self, kind: char, mode: u32, size: u64, name: &OsStr) -> Result<(), Error> {
        if name.as_encoded_bytes().contains(&b'\n') {
            return Err(Error::new("SCP cannot carry a name that has a line break.", format!("{name:?}")));
        }
        self.send(&[format!("{kind}{mode:04o} {size} ").as_bytes(), name.as_encoded_bytes(), b"\n"].concat()).await
    }

    async fn leave(&mut self, folders: usize) -> Result<(), Error> {
        for _ in 0..folders {
            self.send(b"E\n").await?;
        }
        Ok(())
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.0.write_all(bytes).await.map_err(broken)?;
        self.acknowledged().await
    }

    async fn acknowledged(&mut self) -> Result<(), Error> {
        let (summary, mut message) = match self.0.read_u8().await.map_err(broken)? {
            0 => return Ok(()),
            1 | 2 => ("The host refused the upload.", Vec::new()),
            other => {
                ("The host printed text in place of running scp. Check the user and its login scripts.", vec![other])
            }
        };
        (&mut self.0).take(LONGEST_COMPLAINT).read_until(b'\n', &mut message).await.map_err(broken)?;
        Err(Error::new(summary, String::from_utf8_lossy(&message).trim_end()))
    }

    /// Waits for `scp` to end, since a script cannot be run while it is open for writing.
    async fn finish(mut self) -> Result<(), Error> {
        self.0.shutdown().await.map_err(broken)?;
        tokio::io::copy_buf(&mut self.0, &mut tokio::io::sink()).await.map(drop).map_err(broken)
    }
}
