use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use kkvars::store::{Store, merges};

use crate::{get, store_of, yaml};

fn counters() -> Store {
    store_of("all: {vars: {count: 0}, hosts: {a: , b: , c: }}")
}

fn increment(store: &Store) {
    store.merge(merges::runtime(["a", "b", "c"], [yaml("count: '{{ count + 1 }}'")])).unwrap();
}

#[test]
fn the_store_and_its_snapshots_cross_threads() {
    fn shared<T: Send + Sync>(item: T) -> T {
        std::thread::scope(|scope| scope.spawn(|| item).join().unwrap())
    }
    let store = shared(counters());
    let snapshot = shared(store.snapshot());
    assert_eq!(shared(snapshot.host("nobody").unwrap_err()).kind(), kkvars::ErrorKind::UnknownHost);
}

#[test]
fn no_write_is_lost_and_no_reader_sees_half_a_merge() {
    let (store, done) = (counters(), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    let snapshot = store.snapshot();
                    let resolver = snapshot.resolver();
                    let count = |host| resolver.host(host).unwrap().variable("count").unwrap();
                    assert_eq!(count("a"), count("c"));
                }
            });
        }
        let writers: Vec<_> =
            (0..8).map(|_| scope.spawn(|| (0..50).for_each(|_| increment(&store)))).collect();
        let outcomes: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        done.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_eq!(get(&store, "b", "count"), 400.into());
}

#[test]
fn a_closure_may_read_the_store_but_not_merge_into_it() {
    let store = counters();
    let outcome = store.merge(|draft| {
        merges::runtime(["a"], [yaml("count: 7")])(draft)?;
        assert_eq!(get(&store, "a", "count"), 0.into());
        assert_eq!(
            thread::scope(|scope| scope.spawn(|| get(&store, "a", "count")).join().unwrap()),
            0.into()
        );
        Ok(store.merge(|_| Ok(())))
    });
    assert!(outcome.unwrap().is_err());
    assert_eq!(get(&store, "a", "count"), 7.into());
}

#[test]
fn a_closure_that_panics_leaves_the_store_usable() {
    let store = counters();
    let attempt = || {
        store.merge::<()>(|draft| {
            merges::runtime(["a"], [yaml("count: 7")])(draft)?;
            panic!("on purpose")
        })
    };
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt)).is_err());
    increment(&store);
    assert_eq!(get(&store, "a", "count"), 1.into());
}

#[test]
fn a_snapshot_outlives_later_merges() {
    let store = counters();
    let before = store.snapshot();
    increment(&store);
    assert_eq!(before.resolver().host("a").unwrap().variable("count").unwrap(), Some(0.into()));
}
