//! Works on several roots at once, in an order that their needs allow.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::sync::mpsc;
use std::thread;

use oxisol_project::{STACK_SIZE, catch_panic};

use crate::RootSet;
use crate::set::reversed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// No root waits for another.
    Any,
    UpstreamFirst,
    /// As for a destroy.
    DownstreamFirst,
}

pub enum Outcome<T> {
    Done(T),
    Failed,
    /// Not started, because the root at this position failed.
    HeldBack(usize),
    /// Not started, because the command was interrupted.
    Interrupted,
}

impl<T> Outcome<T> {
    pub fn done(&self) -> Option<&T> {
        match self {
            Self::Done(result) => Some(result),
            _ => None,
        }
    }

    pub fn into_done(self) -> Option<T> {
        match self {
            Self::Done(result) => Some(result),
            _ => None,
        }
    }
}

struct Progress<T> {
    /// By root: those that wait for it.
    followers: Vec<Vec<usize>>,
    /// By root: how many it still waits for.
    waits: Vec<usize>,
    ready: BTreeSet<usize>,
    outcomes: Vec<Outcome<T>>,
}

impl RootSet {
    /// Calls `work` with each root's position, on at most `limit` threads. `None` from it is a failure, which holds back
    /// the roots that wait for that one, and no others.
    pub fn run<T: Send>(
        &self,
        order: Order,
        limit: NonZeroUsize,
        work: impl Fn(usize) -> Option<T> + Sync,
    ) -> Vec<Outcome<T>> {
        let mut progress = Progress::new(match order {
            Order::Any => vec![Vec::new(); self.needs.len()],
            Order::UpstreamFirst => reversed(&self.needs),
            Order::DownstreamFirst => self.needs.clone(),
        });
        // Roots that share a folder take turns, since `init` and providers write files there.
        let mut busy_folders = HashSet::new();
        let folder_of = |position: usize| self.roots()[position].folder.as_str();
        let (sender, finished) = mpsc::channel();
        thread::scope(|scope| {
            loop {
                while busy_folders.len() < limit.get()
                    && !self.context.interrupt().is_raised()
                    && let Some(&position) = progress.ready.iter().find(|it| !busy_folders.contains(folder_of(**it)))
                {
                    progress.ready.remove(&position);
                    let work = &work;
                    let sender = sender.clone();
                    let job = move || sender.send((position, catch_panic(|| work(position)).unwrap_or(None))).is_ok();
                    match thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, job) {
                        Ok(_) => drop(busy_folders.insert(folder_of(position))),
                        Err(_) => progress.finish(position, None),
                    }
                }
                if busy_folders.is_empty() {
                    return;
                }
                let (position, result) = finished.recv().expect("this thread holds a sender");
                busy_folders.remove(folder_of(position));
                progress.finish(position, result);
            }
        });
        progress.outcomes
    }
}

impl<T> Progress<T> {
    fn new(followers: Vec<Vec<usize>>) -> Self {
        let waits: Vec<_> = reversed(&followers).iter().map(Vec::len).collect();
        Self {
            ready: (0..waits.len()).filter(|position| waits[*position] == 0).collect(),
            outcomes: waits.iter().map(|_| Outcome::Interrupted).collect(),
            followers,
            waits,
        }
    }

    fn finish(&mut self, position: usize, result: Option<T>) {
        let Some(result) = result else { return self.fail(position) };
        self.outcomes[position] = Outcome::Done(result);
        for &follower in &self.followers[position] {
            self.waits[follower] -= 1;
            if self.waits[follower] == 0 {
                self.ready.insert(follower);
            }
        }
    }

    fn fail(&mut self, failed: usize) {
        self.outcomes[failed] = Outcome::Failed;
        let mut pending = self.followers[failed].clone();
        while let Some(position) = pending.pop() {
            if matches!(self.outcomes[position], Outcome::Interrupted) {
                self.outcomes[position] = Outcome::HeldBack(failed);
                pending.extend(&self.followers[position]);
            }
        }
    }
}
