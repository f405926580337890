//! Where a command's text goes. With `-recursive`, several roots write at once.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy)]
enum Stream {
    Output,
    Errors,
}

#[derive(Clone, Default)]
pub(crate) enum Screen {
    /// The standard output and the standard error.
    #[default]
    Standard,
    /// Kept, to be printed in one piece.
    Held(Arc<Mutex<Transcript>>),
    /// Printed at once, with this before each line. The transcript has the lines that are not finished yet.
    Labelled(Arc<str>, Arc<Mutex<Transcript>>),
}

#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) output: Vec<u8>,
    pub(crate) errors: Vec<u8>,
}

/// A reader that has gone is no error to it.
pub(crate) struct Writer(Screen, Stream);

impl Screen {
    pub(crate) fn held() -> Self {
        Self::Held(Arc::default())
    }

    pub(crate) fn labelled(label: &str) -> Self {
        Self::Labelled(label.into(), Arc::default())
    }

    pub(crate) fn output(&self) -> Writer {
        Writer(self.clone(), Stream::Output)
    }

    pub(crate) fn errors(&self) -> Writer {
        Writer(self.clone(), Stream::Errors)
    }

    /// What a held screen has kept so far.
    pub(crate) fn take(&self) -> Transcript {
        match self {
            Self::Held(transcript) => std::mem::take(&mut lock(transcript)),
            _ => Transcript::default(),
        }
    }
}

fn lock(transcript: &Mutex<Transcript>) -> MutexGuard<'_, Transcript> {
    transcript.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Transcript {
    fn of(&mut self, stream: Stream) -> &mut Vec<u8> {
        match stream {
            Stream::Output => &mut self.output,
            Stream::Errors => &mut self.errors,
        }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Self(screen, stream) = self;
        match screen {
            Screen::Standard => print(*stream, bytes)?,
            Screen::Held(transcript) => lock(transcript).of(*stream).extend(bytes),
            Screen::Labelled(label, transcript) => {
                let mut transcript = lock(transcript);
                let unfinished = transcript.of(*stream);
                let Some(last_end) = bytes.iter().rposition(|byte| *byte == b'\n') else {
                    unfinished.extend(bytes);
                    return Ok(bytes.len());
                };
                let finished =
                    [&std::mem::replace(unfinished, bytes[last_end + 1..].into()), &bytes[..=last_end]].concat();
                let mut labelled = Vec::new();
                for line in finished.split_inclusive(|byte| *byte == b'\n').filter(|line| *line != b"\n") {
                    labelled.extend(label.as_bytes());
                    labelled.extend(line);
                }
                print(*stream, &labelled)?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn print(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    let written = match stream {
        Stream::Output => {
            let mut out = io::stdout().lock();
            out.write_all(bytes).and_then(|()| out.flush())
        }
        Stream::Errors => io::stderr().write_all(bytes),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}
