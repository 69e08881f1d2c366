//! The storage time for one host at 10,000 hosts and 1,000 revisions, over that at 100 hosts and 10
//! revisions.
//!
//! It uses SQLite, or PostgreSQL if its arguments are the URLs of two empty databases.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kkvars::inventory::{HostId, Inventory};
use kkvars::loader::Loader;
use kkvars::state::{State, Write};
use kkvars::store::Store;
use kkvars::{Map, Result, Value};

const SAMPLES: usize = 51;

struct Site {
    location: String,
    store: Store,
    hosts: Vec<HostId>,
}

impl Site {
    /// Every host has 20 variables, and half of the later revisions go to the host that is
    /// measured.
    fn new(location: String, hosts: usize, revisions: usize) -> Result<Self> {
        let loader = Arc::new(Loader::default());
        let names: Map = (0..hosts).map(|number| (format!("host{number}"), Value::NULL)).collect();
        let document = Map::from_iter([("all", Map::from_iter([("hosts", names)]))]);
        let inventory = Inventory::from_value(&document.into(), &loader)?;
        let site = Self {
            location,
            hosts: inventory.hosts().collect(),
            store: Store::new(inventory, loader),
        };
        let vars: Map = (0..20)
            .map(|number| (format!("variable{number}"), format!("value number {number}")))
            .collect();
        site.write(&site.hosts, &vars)?;
        for revision in 1..revisions {
            let host = if revision % 2 == 0 { 0 } else { revision * 7 % hosts };
            site.write(&site.hosts[host..=host], &Map::from_iter([("count", revision)]))?;
        }
        Ok(site)
    }

    /// Connects each time, as a command does.
    fn write(&self, hosts: &[HostId], vars: &Map) -> Result<()> {
        let state = State::open_or_create(&self.location)?;
        state.write(&self.store, &Write::new("bench"), |draft| {
            for host in hosts {
                draft.merge_runtime(*host, vars)?;
            }
            Ok(())
        })?;
        Ok(())
    }

    fn read(&self) -> Result<()> {
        State::open_or_create(&self.location)?.attach(&self.store, None)?;
        black_box(self.store.snapshot().layers(self.hosts[0])?);
        Ok(())
    }
}

/// Prints the median times of `work`. It takes turns between the sites, so that both meet the same
/// noise.
fn compare(name: &str, sites: &[Site; 2], work: impl Fn(&Site, usize) -> Result<()>) -> Result<()> {
    let mut times: [Vec<Duration>; 2] = Default::default();
    for sample in 0..SAMPLES {
        for (site, times) in sites.iter().zip(&mut times) {
            let start = Instant::now();
            work(site, sample)?;
            times.push(start.elapsed());
        }
    }
    let [small, large] = times.map(|mut times| *times.select_nth_unstable(SAMPLES / 2).1);
    println!("{name:<16}{small:>14.2?}{large:>14.2?}{:>8.2}", large.div_duration_f64(small));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let mut urls = std::env::args().filter(|argument| argument.contains("://"));
    let mut location =
        |name: &str| urls.next().unwrap_or_else(|| folder.path().join(name).display().to_string());
    let sites = [
        Site::new(location("small.db"), 100, 10)?,
        Site::new(location("large.db"), 10_000, 1_000)?,
    ];
    println!("{:<16}{:>14}{:>14}{:>8}", "hosts/revisions", "100/10", "10000/1000", "ratio");
    compare("read one host", &sites, |site, _| site.read())?;
    compare("write one host", &sites, |site, sample| {
        site.write(&site.hosts[..1], &Map::from_iter([("count", sample)]))
    })?;
    Ok(())
}
