//! An installer that embeds the store: a thread per node, and one set of variables between them.
//!
//! Run it in the checkout with `cargo run --example installer --no-default-features`.

use std::sync::Arc;
use std::thread;

use kkvars::store::{Sources, Store, merges};
use kkvars::{Map, Value};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn node(yaml: &str) -> Outcome<serde_yaml::Value> {
    Ok(serde_yaml::from_str(yaml)?)
}

/// What a real installer would do over the network: learn about the node, then work out its
/// settings.
fn prepare(store: &Store, host: &str) -> Outcome<()> {
    let cores = thread::available_parallelism()?.get();
    store.merge(merges::remote([host], Map::from_iter([("cores", cores)])))?;
    store.merge(merges::runtime(
        [host],
        [node("kubelet: {name: '{{ fqdn }}', reserved_cpu: '{{ cores * 50 }}m'}")?],
    ))?;
    Ok(())
}

fn main() -> Outcome<()> {
    let store = Store::open(&Sources::default(), Arc::default())?;
    let snapshot = store.snapshot();
    let inventory = snapshot.inventory();
    let hosts: Vec<_> = inventory
        .select("cluster")?
        .into_iter()
        .map(|host| inventory.name(host).as_str())
        .collect();

    thread::scope(|threads| {
        let running: Vec<_> =
            hosts.iter().map(|host| threads.spawn(|| prepare(&store, host))).collect();
        running.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
    })?;

    // The first node's join command reaches all of them.
    store.merge(merges::runtime_from(
        "host1",
        &hosts,
        [node("join: 'join {{ api_server }} --via {{ fqdn }}'")?],
    ))?;

    // A closure of our own: it reads and writes as one step, whatever other threads do.
    store.merge(|draft| {
        let prepared = draft.changed_hosts().count();
        draft.merge_result(&Map::from_iter([("prepared", prepared)]))
    })?;

    let snapshot = store.snapshot();
    let resolver = snapshot.resolver();
    for host in hosts {
        println!(
            "{}",
            resolver.host(host)?.render(&Value::template("{{ kubelet.name }}: {{ join }}"))?
        );
    }
    println!("{}", snapshot.result());
    Ok(())
}
