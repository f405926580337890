//! How many calls are in flight when, and which answers are believed.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures::future::{join, join_all};
use oxisol_pacing::{Api, BASE, Clock, Lane, MOST, Permits, Refresh, Verdict};

use crate::time::Time;

const LATENCY: Duration = Duration::from_millis(300);
const SMALL: Refresh<'_> = Refresh { type_name: "thing", bytes: 100, priority: 0 };

/// An API with no limit, which notes its calls.
struct Watched<'t> {
    time: &'t Time,
    in_flight: Cell<usize>,
    /// For each call: its object, and how many calls were in flight once it had started.
    calls: RefCell<Vec<(usize, usize)>>,
}

impl<'t> Watched<'t> {
    fn new(time: &'t Time) -> Self {
        Self { time, in_flight: Cell::new(0), calls: RefCell::default() }
    }

    async fn read(&self, object: usize, verdict: Verdict) -> (Verdict, Verdict) {
        self.in_flight.set(self.in_flight.get() + 1);
        self.calls.borrow_mut().push((object, self.in_flight.get()));
        self.time.sleep(LATENCY).await;
        self.in_flight.set(self.in_flight.get() - 1);
        (verdict, verdict)
    }

    fn most_in_flight(&self) -> usize {
        self.calls.borrow().iter().map(|(_, in_flight)| *in_flight).max().unwrap()
    }

    fn loads_of(&self, wanted: usize) -> Vec<usize> {
        self.calls.borrow().iter().filter(|(object, _)| *object == wanted).map(|(_, load)| *load).collect()
    }

    /// The objects take turns among the lanes.
    fn refresh_all(&self, objects: usize, lanes: usize, refresh: Refresh<'_>, verdict: impl Fn(usize) -> Verdict) {
        let api = Api::new(self.time);
        let lanes: Vec<_> = std::iter::repeat_with(Lane::default).take(lanes).collect();
        let one = async |object: usize| {
            let answer =
                api.refresh(&lanes[object % lanes.len()], refresh, || self.read(object, verdict(object))).await;
            assert_eq!(answer, verdict(object));
        };
        self.time.run(join_all((0..objects).map(one)));
    }
}

#[test]
fn each_configuration_starts_at_10_and_the_provider_has_a_bound() {
    let time = Time::default();
    let watched = Watched::new(&time);
    watched.refresh_all(3000, 3, SMALL, |_| Verdict::Success);
    let loads: Vec<usize> = watched.calls.borrow().iter().map(|(_, load)| *load).collect();
    assert_eq!(loads[3 * BASE - 1], 3 * BASE);
    assert!(loads[3 * BASE] <= 3 * BASE);
    assert_eq!(watched.most_in_flight(), MOST);
    assert_eq!(watched.calls.borrow().len(), 3000);
}

#[test]
fn large_objects_are_read_fewer_at_a_time() {
    for (bytes, most) in [(512 << 10, 32), (100 << 20, BASE)] {
        let time = Time::default();
        let watched = Watched::new(&time);
        watched.refresh_all(500, 1, Refresh { bytes, ..SMALL }, |_| Verdict::Success);
        assert_eq!(watched.most_in_flight(), most);
    }
}

#[test]
fn an_answer_from_10_or_fewer_calls_is_believed_at_once() {
    for verdict in [Verdict::Failure, Verdict::Gone] {
        let time = Time::default();
        let watched = Watched::new(&time);
        watched.refresh_all(100, 1, SMALL, |_| verdict);
        assert_eq!(watched.calls.borrow().len(), 100);
        assert_eq!(watched.most_in_flight(), BASE);
    }
}

#[test]
fn one_error_or_deleted_object_is_confirmed_at_10_and_costs_little() {
    for verdict in [Verdict::Failure, Verdict::Gone] {
        let time = &Time::default();
        let watched = Watched::new(time);
        watched.refresh_all(1000, 2, SMALL, |object| if object == 600 { verdict } else { Verdict::Success });
        let loads = watched.loads_of(600);
        assert!(loads[0] > BASE && loads.len() > 1 && loads[1..].iter().all(|load| *load <= BASE), "{loads:?}");
        assert!(time.now() <= Duration::from_secs(5), "{:?}", time.now());
    }
}

#[test]
fn many_of_them_take_no_longer_than_at_10() {
    for verdict in [Verdict::Failure, Verdict::Gone] {
        let time = &Time::default();
        let watched = Watched::new(time);
        let is_affected = |object| (600..630).contains(&object);
        watched.refresh_all(1000, 1, SMALL, |object| if is_affected(object) { verdict } else { Verdict::Success });
        assert!(time.now() <= LATENCY * 105, "{:?}", time.now());
    }
}

#[test]
fn another_call_that_fails_in_a_crowd_is_repeated() {
    let time = &Time::default();
    let watched = Watched::new(time);
    let api = Api::new(time);
    let lane = Lane::default();
    let refresh = |_| api.refresh(&lane, SMALL, || watched.read(0, Verdict::Success));
    let data_source = async {
        time.sleep(LATENCY * 3).await;
        let verdict = || if watched.in_flight.get() < BASE { Verdict::Success } else { Verdict::Failure };
        api.call(|| watched.read(1, verdict())).await
    };
    let (_, answer) = time.run(join(join_all((0..500).map(refresh)), data_source));
    assert_eq!(answer, Verdict::Success);
    assert_eq!(watched.loads_of(1).len(), 2);
}

#[test]
fn permits_go_by_priority_and_then_by_arrival() {
    let time = &Time::default();
    let permits = Permits::new(1);
    let order = RefCell::new(String::new());
    let take = async |(name, priority)| {
        let _permit = permits.acquire(priority).await;
        order.borrow_mut().push(name);
        time.sleep(LATENCY).await;
    };
    // One that gives up its place in the queue must not be granted a permit, nor give one back.
    let impatient = futures::future::select(Box::pin(permits.acquire(9)), Box::pin(time.sleep(LATENCY / 2)));
    let takers = join_all([('a', 0), ('b', 1), ('c', 5), ('d', 1)].map(take));
    time.run(join(takers, async { drop(impatient.await) }));
    assert_eq!(order.into_inner(), "acbd");
    assert_eq!(time.now(), LATENCY * 4);
}
