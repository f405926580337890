//! `oxisol job supervise`: stands between the worker and a step, outside the step's sandbox. It outlives a worker that
//! is killed just long enough to end all that the step started.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, atomic::AtomicBool};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::{Pid, setsid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::sandbox::{self, Denials};
use super::{Step, executable, tree};
use crate::log::error_text;

const MEMORY_INTERVAL: Duration = Duration::from_millis(100);
const KILL_INTERVAL: Duration = Duration::from_millis(10);
/// Without a sandbox, `sudo` can start what this process may not kill.
const KILL_LIMIT: Duration = Duration::from_secs(30);

enum Event {
    Interrupt,
    WorkerLeft,
    Ended(WaitStatus),
    AllEnded,
}

/// Says whether the step succeeded.
pub fn supervise() -> bool {
    watch_step().unwrap_or_else(|error| {
        let _ = io::stdout().write_all(error_text(&error.to_string()).as_bytes());
        false
    })
}

fn watch_step() -> io::Result<bool> {
    // Neither a terminal nor a service manager may end this process before the step.
    let _ = setsid();
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    tree::adopt_orphans()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let step: Step = serde_json::from_str(&line)?;
    let memory_limit = step.memory_limit;

    let (sender, events) = mpsc::channel();
    let denials = Denials::default();
    let child = start_and_reap(step, denials.clone(), sender.clone());
    let child = child.map_err(|error| io::Error::other(format!("The run cannot start: {error}.")))?;
    thread::spawn(move || read_orders(&sender));
    let has_succeeded = wait_for_step(child, &events, memory_limit);
    kill_all(child, &events);
    // Many clients look for a metadata service and do without one, so a denial matters only to a step that failed.
    if matches!(has_succeeded, Ok(false))
        && let Some(address) = denials.get()
    {
        writeln!(
            io::stdout(),
            "\nThe server kept this run from connecting to {address}, which is on its deny list. A run cannot use the \
             server's own cloud role: give it credentials in variables, or dynamic credentials. The server's operator \
             can open the address with -allow-address={address}."
        )?;
    }
    has_succeeded
}

/// The thread that starts the step shares part of its sandbox, so it does nothing else but wait for processes. It
/// outlives the step, as it must: the kernel kills the step when that thread ends.
fn start_and_reap(step: Step, denials: Denials, events: Sender<Event>) -> io::Result<Pid> {
    let (sender, started) = mpsc::channel();
    thread::spawn(move || match start(&step, &denials) {
        Ok(child) => {
            let _ = sender.send(Ok(child));
            reap(child, &events);
        }
        Err(error) => drop(sender.send(Err(error))),
    });
    started.recv().map_err(io::Error::other)?
}

fn wait_for_step(child: Pid, events: &Receiver<Event>, memory_limit: u64) -> io::Result<bool> {
    loop {
        match events.recv_timeout(MEMORY_INTERVAL) {
            Ok(Event::Interrupt) => kill(child, Signal::SIGINT).unwrap_or_default(),
            Ok(Event::WorkerLeft | Event::AllEnded) => return Ok(false),
            Ok(Event::Ended(WaitStatus::Signaled(_, signal, _))) if signal != Signal::SIGINT => {
                return Err(io::Error::other(format!("The run's process was ended by {signal}.")));
            }
            Ok(Event::Ended(status)) => return Ok(matches!(status, WaitStatus::Exited(_, 0))),
            Err(_) if uses_more_than(memory_limit) => {
                let limit = memory_limit >> 20;
                return Err(io::Error::other(format!("The run needed more than its memory limit of {limit} MiB.")));
            }
            Err(_) => {}
        }
    }
}

fn kill_all(child: Pid, events: &Receiver<Event>) {
    let _ = killpg(child, Signal::SIGKILL);
    // What a dying process started comes to this one, and is found in the next round.
    let started = Instant::now();
    while started.elapsed() < KILL_LIMIT && !matches!(events.recv_timeout(KILL_INTERVAL), Ok(Event::AllEnded)) {
        for process in tree::descendants() {
            let _ = kill(process, Signal::SIGKILL);
        }
    }
}

/// Looks twice, since between its fork and its exec a child seems to have all of its parent's memory again.
fn uses_more_than(limit: u64) -> bool {
    let is_over = || tree::descendants().into_iter().map(tree::memory).sum::<u64>() > limit;
    if !is_over() {
        return false;
    }
    thread::sleep(MEMORY_INTERVAL / 4);
    is_over()
}

fn start(step: &Step, denials: &Denials) -> io::Result<Pid> {
    let mut command = Command::new(executable());
    command.arg("job").args(&step.words).current_dir(&step.folder).env_clear().envs(&step.environment);
    command.stdin(Stdio::null()).stderr(io::stdout()).process_group(0);
    sandbox::confine(&mut command, step.access.as_ref(), denials)?;
    Ok(Pid::from_raw(command.spawn()?.id().cast_signed()))
}

fn read_orders(events: &Sender<Event>) {
    for _line in io::stdin().lines().map_while(Result::ok) {
        let _ = events.send(Event::Interrupt);
    }
    let _ = events.send(Event::WorkerLeft);
}

/// Collects every descendant that ends, and tells when the step itself has, and when none is left.
fn reap(child: Pid, events: &Sender<Event>) {
    loop {
        match wait() {
            Ok(status) if status.pid() == Some(child) => drop(events.send(Event::Ended(status))),
            Err(nix::Error::ECHILD) => return drop(events.send(Event::AllEnded)),
            _ => {}
        }
    }
}
