//! How a runtime merge grows with the fleet, and what a busy writer costs the readers.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use kkvars::inventory::Inventory;
use kkvars::store::{Store, merges};
use kkvars::value::Source;
use kkvars::{Limits, Result, Value};

/// The command's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 9;

fn yaml(text: &str) -> Result<Value> {
    kkvars::format::parse_yaml(text, Source::named("benchmark"), &Limits::default())
}

fn fleet(size: usize) -> Result<(Store, Vec<String>)> {
    let vars = "{port: 80, domain: example.net, url: 'http://{{ inventory_hostname }}.{{ domain }}:{{ port }}'}";
    let document = yaml(&format!("all: {{hosts: {{'h[1:{size}]': }}, vars: {vars}}}"))?;
    let loader = Arc::default();
    let store = Store::new(Inventory::from_value(&document, &loader)?, loader);
    Ok((store, (1..=size).map(|number| format!("h{number}")).collect()))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn merge_into_all(size: usize) -> Result<f64> {
    let node = yaml("app: {health: '{{ url }}/health', workers: 4}")?;
    let once = |_| {
        let (store, hosts) = fleet(size)?;
        let start = Instant::now();
        store.merge(merges::runtime(&hosts, [&node]))?;
        Ok(start.elapsed().as_secs_f64())
    };
    (0..ROUNDS).map(once).collect::<Result<_>>().map(median)
}

/// Look-ups per second in `read`, with a new snapshot for each `batch` of hosts, while another
/// thread merges into
/// `written` as fast as it can.
fn reads_beside_a_writer(
    read: &Store,
    written: &Store,
    hosts: &[String],
    batch: usize,
) -> Result<f64> {
    let (node, path, done) =
        (yaml("seen: '{{ port + 1 }}'")?, "url".parse()?, AtomicBool::new(false));
    thread::scope(|threads| {
        threads.spawn(|| {
            let mut turns = hosts.iter().cycle().take_while(|_| !done.load(Ordering::Relaxed));
            turns.try_for_each(|host| written.merge(merges::runtime([host], [&node])))
        });
        let start = Instant::now();
        let turns = hosts
            .chunks(batch)
            .cycle()
            .take_while(|_| start.elapsed() < Duration::from_millis(400));
        let look_up = |hosts: &[String]| {
            let snapshot = read.snapshot();
            let resolver = snapshot.resolver();
            hosts.iter().try_for_each(|host| {
                resolver.host(host)?.get(&path).map(|url| drop(black_box(url)))
            })?;
            Ok(hosts.len())
        };
        let count = turns.map(look_up).sum::<Result<usize>>();
        done.store(true, Ordering::Relaxed);
        Ok(count? as f64 / start.elapsed().as_secs_f64())
    })
}

fn main() -> Result<()> {
    let (small, large) = (merge_into_all(1_000)?, merge_into_all(10_000)?);
    let (small_ms, large_ms, growth) = (small * 1e3, large * 1e3, large / small);
    println!(
        "runtime merge, 1,000 to 10,000 hosts: {small_ms:.1} ms to {large_ms:.1} ms, {growth:.1} times (at most 13)"
    );

    let ((store, hosts), (unrelated, _)) = (fleet(10_000)?, fleet(10_000)?);
    store.merge(merges::runtime(&hosts, [yaml("seen: 0")?]))?;
    for batch in [1, 100] {
        let beside = |written| reads_beside_a_writer(&store, written, &hosts, batch);
        let share = |_| Ok(100.0 * beside(&store)? / beside(&unrelated)?);
        let share = median((0..ROUNDS).map(share).collect::<Result<_>>()?);
        println!(
            "readers beside a writer, {batch} per snapshot: {share:.0}% of that beside an unrelated one (at least 80%)"
        );
    }
    Ok(())
}
