//! A job's log: masked, kept in a file, and sent on from there, so that a slow server never stalls a run and a
//! restarted worker knows where the log ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::mask::Masker;
use crate::relay::Relay;
use crate::task::Folder;
use crate::{Result, failure};

const MAX_SIZE: u64 = 32 << 20;
/// Of a log that is too long, this much of the end is kept too: the errors are there.
const TAIL_SIZE: usize = 256 << 10;
const CHUNK_SIZE: u64 = 512 << 10;
/// Lets lines gather between requests.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Log {
    pub(crate) masker: Masker,
    file: File,
    length: watch::Sender<u64>,
    /// What a full disk has not taken yet.
    unwritten: Vec<u8>,
    tail: Option<VecDeque<u8>>,
    client: Client,
    closing: CancellationToken,
    sender: JoinHandle<()>,
    messages: PathBuf,
    relay: Option<Relay>,
    /// The worker's own, which are messages too.
    errors: Vec<String>,
}

impl Log {
    pub(crate) fn open(folder: &Folder, client: Client) -> Result<Self> {
        let path = &folder.log();
        let file = File::options().create(true).read(true).append(true).open(path).map_err(failure(path))?;
        let (length, seen) = watch::channel(file.metadata().map_err(failure(path))?.len());
        let closing = CancellationToken::new();
        let reader = file.try_clone().map_err(failure(path))?;
        let sending = send(reader, client.clone(), seen, closing.clone());
        let sender = tokio::spawn(async {
            if let Err(why) = sending.await {
                tracing::warn!(why, "a log is cut short");
            }
        });
        let masker = Masker::default();
        let messages = folder.messages();
        Ok(Self {
            masker,
            file,
            length,
            unwritten: Vec::new(),
            tail: None,
            closing,
            sender,
            client,
            messages,
            relay: None,
            errors: Vec::new(),
        })
    }

    /// From now on the job's messages are sent as they come. The masker must know every secret by now.
    pub(crate) fn relay_messages(&mut self) {
        self.relay = Some(self.start_relay(true));
    }

    fn start_relay(&self, knows_all_secrets: bool) -> Relay {
        Relay::start(self.messages.clone(), self.client.clone(), self.masker.finder.clone(), knows_all_secrets)
    }

    pub(crate) fn write(&mut self, chunk: &[u8]) {
        let shown = self.masker.push(chunk);
        self.keep(&shown);
    }

    /// For the end of a program's output.
    pub(crate) fn flush(&mut self) {
        let shown = self.masker.flush();
        self.keep(&shown);
    }

    pub(crate) fn error(&mut self, detail: &str) {
        self.write(error_text(detail).as_bytes());
        self.errors.push(detail.into());
    }

    /// Returns once the server has all of it.
    pub(crate) async fn close(mut self) {
        self.flush();
        if let Some(mut tail) = self.tail.take() {
            let first_line = tail.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            self.append(&tail.make_contiguous()[first_line..]);
        }
        let relay = self.relay.take().unwrap_or_else(|| self.start_relay(false));
        let mut offset = *self.length.borrow();
        drop(self.length);
        self.closing.cancel();
        relay.close(self.errors).await;
        let _ = self.sender.await;
        for chunk in self.unwritten.chunks(CHUNK_SIZE as usize) {
            if self.client.append_log(offset, chunk.to_vec().into()).await.is_err() {
                return;
            }
            offset += chunk.len() as u64;
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.tail.is_none() && *self.length.borrow() + (self.unwritten.len() + bytes.len()) as u64 > MAX_SIZE {
            let note =
                format!("\n\x1b[0m[The log passed {} MiB. Its end follows when the run ends.]\n", MAX_SIZE >> 20);
            self.append(note.as_bytes());
            self.tail = Some(VecDeque::new());
        }
        match &mut self.tail {
            Some(tail) => {
                tail.extend(bytes);
                tail.drain(..tail.len().saturating_sub(TAIL_SIZE));
            }
            None => self.append(bytes),
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.unwritten.extend_from_slice(bytes);
        // A full disk delays the log, and need not stop the run.
        while !self.unwritten.is_empty()
            && let Ok(written @ 1..) = self.file.write(&self.unwritten)
        {
            self.unwritten.drain(..written);
            self.length.send_modify(|length| *length += written as u64);
        }
    }
}

pub(crate) fn error_text(detail: &str) -> String {
    format!("\n\x1b[1m\x1b[31mError:\x1b[0m {detail}\n")
}

async fn send(file: File, client: Client, mut length: watch::Receiver<u64>, closing: CancellationToken) -> Result<()> {
    let mut sent = 0;
    while let Ok(end) = length.wait_for(|length| *length > sent).await.map(|length| *length) {
        let mut chunk = vec![0; (end - sent).min(CHUNK_SIZE) as usize];
        oxisol_os::read_at(&file, &mut chunk, sent).map_err(|error| error.to_string())?;
        let offset = sent;
        sent += chunk.len() as u64;
        client.append_log(offset, chunk.into()).await?;
        if sent == end {
            closing.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
        }
    }
    Ok(())
}
