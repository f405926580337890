//! Against APIs that behave differently, a paced run succeeds where one at 10 does, and takes at most 5% longer.

use fastrand::Rng;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use oxisol_pacing::{Api, BASE, Clock, Lane, Permits, Refresh, Verdict};

use crate::cloud::{Behaviour, Cloud, Limit, OnRefusal};
use crate::time::Time;

/// Backing off is random, so times are compared as sums over this many runs.
const SEEDS: u64 = 8;
const NO_SLOWER: f64 = 1.0 / 1.05;

const STEADY: Behaviour = Behaviour {
    latency: |random, _| 100.0 + 5.0 * random.f64(),
    types: 1,
    requests_per_read: 3,
    limit: Limit::None,
    limit_from: 0,
    on_refusal: OnRefusal::Retry,
};
const LONG_TAIL: Behaviour = Behaviour { latency: long_tail, ..STEADY };
const THROTTLED: Behaviour = Behaviour { limit: Limit::Rate { per_second: 60.0, burst: 2.0 }, ..STEADY };

/// From 20 to 500 ms, and one request in thirty takes ten times as long.
fn long_tail(random: &mut Rng, _: usize) -> f64 {
    let usual = 20.0 * 25_f64.powf(random.f64());
    if random.u32(..30) == 0 { usual * 10.0 } else { usual }
}

#[derive(Default)]
struct Totals {
    seconds: f64,
    requests: usize,
    refused: usize,
}

impl Totals {
    /// Neighbouring objects have the same type, as the instances of a block do.
    fn add_run(&mut self, behaviour: Behaviour, objects: usize, seed: u64, is_paced: bool) {
        let time = &Time::default();
        let cloud = Cloud::new(time, behaviour, seed);
        let api = Api::new(time);
        let lane = Lane::default();
        let fixed = Permits::new(BASE);
        let refresh = async |number: usize| {
            let type_number = number / 20 % behaviour.types;
            if !is_paced {
                let _permit = fixed.acquire(()).await;
                return cloud.read(type_number).await;
            }
            let type_name = type_number.to_string();
            let read = async || {
                let verdict = cloud.read(type_number).await;
                (verdict, verdict)
            };
            api.refresh(&lane, Refresh { type_name: &type_name, bytes: 0, priority: 0 }, read).await
        };
        let verdicts: Vec<_> = time.run((0..objects).map(refresh).collect::<FuturesUnordered<_>>().collect());
        assert!(verdicts.iter().all(|verdict| *verdict == Verdict::Success), "seed {seed}, paced: {is_paced}");
        self.seconds += time.now().as_secs_f64();
        self.requests += cloud.requests.get();
        self.refused += cloud.refused.get();
    }
}

/// Gives the share of the paced run's requests that were refused.
#[track_caller]
fn assert_speed_up(behaviour: Behaviour, objects: usize, least: f64) -> f64 {
    let mut paced = Totals::default();
    let mut fixed = Totals::default();
    for seed in 0..SEEDS {
        paced.add_run(behaviour, objects, seed, true);
        fixed.add_run(behaviour, objects, seed, false);
    }
    let speed_up = fixed.seconds / paced.seconds;
    assert!(speed_up >= least, "{objects} objects: {speed_up:.2} times the speed at 10");
    paced.refused as f64 / paced.requests as f64
}

#[test]
fn an_api_with_room_is_read_many_times_faster() {
    assert_speed_up(STEADY, 48, 2.4);
    assert_speed_up(STEADY, 1000, 9.0);
}

#[test]
fn a_long_tail_is_not_taken_for_throttling() {
    assert_speed_up(LONG_TAIL, 1000, 5.0);
    assert_speed_up(Behaviour { requests_per_read: 1, ..LONG_TAIL }, 1000, 2.0);
}

#[test]
fn a_slow_type_is_not_taken_for_throttling() {
    let latency = |random: &mut Rng, type_number: usize| [20.0, 100.0, 500.0][type_number % 3] + random.f64();
    assert_speed_up(Behaviour { latency, types: 9, ..STEADY }, 1000, 9.0);
}

#[test]
fn an_api_that_throttles_at_10_is_left_there() {
    for objects in [400, 1000] {
        let refused = assert_speed_up(THROTTLED, objects, NO_SLOWER);
        assert!(refused <= 0.1, "{refused}");
    }
    assert_speed_up(Behaviour { latency: long_tail, ..THROTTLED }, 1000, NO_SLOWER);
}

#[test]
fn a_higher_rate_limit_is_found() {
    // At 10, this API would get 100 requests a second.
    let behaviour = Behaviour { limit: Limit::Rate { per_second: 400.0, burst: 1.0 }, ..STEADY };
    let refused = assert_speed_up(behaviour, 2000, 3.5);
    assert!(refused <= 0.1, "{refused}");
}

#[test]
fn a_limit_may_appear_halfway() {
    assert_speed_up(Behaviour { limit_from: 1500, ..THROTTLED }, 1000, NO_SLOWER);
}

#[test]
fn a_cap_on_connections_starves_no_read() {
    assert_speed_up(Behaviour { limit: Limit::Connections(12), ..STEADY }, 1000, NO_SLOWER);
    assert_speed_up(Behaviour { limit: Limit::Connections(50), ..STEADY }, 1000, 2.0);
}

#[test]
fn an_api_that_queues_requests_is_kept_busy() {
    assert_speed_up(Behaviour { limit: Limit::Workers(4), ..STEADY }, 400, NO_SLOWER);
    assert_speed_up(Behaviour { limit: Limit::Workers(50), ..STEADY }, 1000, 3.0);
}

#[test]
fn a_provider_that_does_not_retry_still_reads_everything() {
    for on_refusal in [OnRefusal::Fail, OnRefusal::SayGone] {
        for limit in [Limit::Connections(10), Limit::Connections(50), Limit::Rate { per_second: 110.0, burst: 1.0 }] {
            assert_speed_up(Behaviour { limit, on_refusal, ..STEADY }, 400, NO_SLOWER);
        }
    }
}

#[test]
fn a_quota_that_was_used_up_early_is_waited_for() {
    for on_refusal in [OnRefusal::Fail, OnRefusal::SayGone, OnRefusal::Retry] {
        let limit = Limit::Quota { requests: 6500, seconds: 60 };
        assert_speed_up(Behaviour { limit, on_refusal, ..STEADY }, 2500, NO_SLOWER);
    }
}
