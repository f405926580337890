//! Finds how many refreshes one provider configuration can have in flight.
//!
//! The engine cannot see a throttled request: the provider's SDK waits and retries it, and the call just takes longer.
//! A busy server, a pool of connections and the provider's own CPU show the same way. So the signal is the share of
//! calls that are late for their type. A share is used, and not an average, because every API has a few slow calls.
//!
//! The calls are judged in *rounds*. A round is the next `limit` calls that start. It ends as soon as its result is
//! clear, and calls that are still in flight count once they are overdue, so a stalled API is noticed early.
//!
//! | the round had | the limit |
//! | --- | --- |
//! | at most a fifth of its calls late | doubles, or rises by a quarter if it has ever fallen |
//! | more of them late | falls to what the API really served meanwhile |
//! | a failure | falls by half at once |
//!
//! After each fall the limit holds for twice as many rounds as after the one before, so an API with a hard limit is
//! pushed against it ever more seldom.

use std::time::Duration;

use crate::normal_times::{NormalTimes, TypeId};
use crate::{BASE, MOST, Verdict};

/// If no more refreshes than this are left after a good round, they all start. So few cannot use up much of a quota.
const FEW_LEFT: usize = 5 * BASE;
/// Leaves the provider room for other calls, even if all of these are stuck.
const MOST_IN_LANE: usize = MOST - BASE;
const FIRST_HOLD: usize = 4;

pub(crate) struct Capacity {
    limit: usize,
    in_flight: usize,
    normal: NormalTimes,
    round: Round,
    /// How many more rounds must be on time before the limit rises.
    rounds_to_hold: usize,
    falls: u32,
    served: Served,
}

#[derive(Default)]
struct Round {
    number: u64,
    /// `None` for those that have ended.
    calls: Vec<Option<Call>>,
    on_time: usize,
    late: usize,
    most_in_flight: usize,
}

/// What the API got done since the limit last changed. By Little's law, `work` over the time since then is how many
/// calls it served at once.
#[derive(Default)]
struct Served {
    since: Duration,
    /// The sum of the typical times of the calls that succeeded.
    work: Duration,
}

/// A refresh in flight.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    resource_type: TypeId,
    started: Duration,
    has_extra_load: bool,
    is_sample: bool,
    round: u64,
    /// `None` if its round was full.
    position: Option<usize>,
}

impl Capacity {
    pub(crate) fn new() -> Self {
        Self {
            limit: BASE,
            in_flight: 0,
            normal: NormalTimes::default(),
            round: Round::default(),
            rounds_to_hold: 0,
            falls: 0,
            served: Served::default(),
        }
    }

    /// `demand` is how many refreshes are in flight or waiting.
    pub(crate) fn limit(&self, demand: usize) -> usize {
        let has_only_risen = self.limit > BASE && self.falls == 0;
        if has_only_risen && demand <= FEW_LEFT { self.limit.max(demand) } else { self.limit }
    }

    pub(crate) fn start(&mut self, type_name: &str, now: Duration) -> Call {
        self.in_flight += 1;
        let round = &mut self.round;
        round.most_in_flight = round.most_in_flight.max(self.in_flight);
        let resource_type = self.normal.id(type_name);
        let has_extra_load = self.limit.max(self.in_flight) > BASE;
        let is_sample = self.normal.choose_sample(resource_type, has_extra_load);
        let mut call =
            Call { resource_type, started: now, has_extra_load, is_sample, round: round.number, position: None };
        if round.calls.len() < self.limit {
            call.position = Some(round.calls.len());
            round.calls.push(Some(call));
        }
        call
    }

    pub(crate) fn typical_time(&self, call: Call) -> Duration {
        self.normal.typical(call.resource_type)
    }

    /// When a call becomes late, if that could be due to our extra load.
    pub(crate) fn suspect_from(&self, call: Call) -> Option<Duration> {
        if !call.has_extra_load {
            return None;
        }
        Some(call.started + self.normal.late_after(call.resource_type)?)
    }

    /// Gives the time that the call would have taken without extra load.
    pub(crate) fn finish(&mut self, call: Call, verdict: Verdict, now: Duration) -> Duration {
        let time = now - call.started;
        let is_success = verdict == Verdict::Success;
        if call.is_sample {
            self.normal.add_sample(call.resource_type, if is_success { Some(time) } else { None });
        }
        let typical = self.typical_time(call);
        if is_success {
            self.served.work += typical;
        }
        // The failures of an earlier round have been answered already.
        if verdict == Verdict::Failure && call.round == self.round.number {
            self.fall_to(self.limit.min(self.round.most_in_flight) / 2, now);
        }

        let is_on_time = is_success && !self.normal.is_late(call.resource_type, time);
        self.count(call, is_on_time);
        self.judge_round(now);
        if is_on_time { time } else { typical }
    }

    fn count(&mut self, call: Call, is_on_time: bool) {
        self.in_flight -= 1;
        let round = &mut self.round;
        if call.round == round.number
            && let Some(position) = call.position
        {
            round.calls[position] = None;
            if is_on_time {
                round.on_time += 1;
            } else {
                round.late += 1;
            }
        }
    }

    fn judge_round(&mut self, now: Duration) {
        let may_be_late = self.limit / 5;
        let in_flight = self.round.calls.iter().flatten();
        let overdue = in_flight.filter(|call| self.normal.is_late(call.resource_type, now - call.started)).count();
        if self.round.late + overdue > may_be_late {
            self.fall_to(self.served_at_once(now).min(self.limit * 3 / 4), now);
        } else if self.round.on_time + may_be_late >= self.limit {
            self.rise(now);
        }
    }

    fn served_at_once(&self, now: Duration) -> usize {
        self.served.work.div_duration_f64(now - self.served.since).round() as usize
    }

    fn rise(&mut self, now: Duration) {
        // Only what was in use has been shown to work.
        let shown = self.limit.min(self.round.most_in_flight);
        self.next_round();
        if self.rounds_to_hold > 0 {
            self.rounds_to_hold -= 1;
        } else if self.falls == 0 {
            self.set_limit(self.limit.max(shown * 2), now);
        } else if self.served_at_once(now) >= self.limit * 3 / 4 {
            // A few very late calls can hide a rate limit from the share, but not from what the API served.
            self.set_limit(self.limit.max(shown + shown / 4), now);
        }
    }

    fn fall_to(&mut self, limit: usize, now: Duration) {
        self.next_round();
        if self.limit > BASE {
            self.rounds_to_hold = FIRST_HOLD << self.falls.min(8);
            self.falls += 1;
            self.set_limit(limit, now);
        }
    }

    fn set_limit(&mut self, limit: usize, now: Duration) {
        self.limit = limit.clamp(BASE, MOST_IN_LANE);
        self.served = Served { since: now, work: Duration::ZERO };
    }

    fn next_round(&mut self) {
        self.round = Round { number: self.round.number + 1, ..Round::default() };
    }
}
