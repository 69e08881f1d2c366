//! A play's `hosts`, `order` and `serial`.

use std::cmp::Reverse;

use rand::seq::SliceRandom;

use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::{Layer, Rank};
use crate::playbook::Play;
use crate::store::Scope;
use crate::value::{Kind, Map, Value};

/// The hosts that a play's pattern names, in the play's `order`. `scope` has no host.
pub(crate) fn play_hosts(play: &Play, scope: &Scope, inventory: &Inventory) -> Result<Vec<HostId>> {
    let hosts = inventory.select_quietly(&host_pattern(play, scope)?);
    in_order(hosts.map_err(|error| error.at(play.hosts.origin()))?, play, scope, inventory)
}

/// The same hosts in the pattern's order, which `ansible_play_hosts` keeps.
pub(crate) fn named_hosts(
    play: &Play,
    scope: &Scope,
    inventory: &Inventory,
) -> Result<Vec<HostId>> {
    let pattern = host_pattern(play, scope)?;
    let hosts = if pattern.holds_secret() {
        inventory.select_secret(&pattern.text())
    } else {
        inventory.select(&pattern.text())
    };
    hosts.map_err(|error| error.at(play.hosts.origin()))
}

/// A play's `hosts` as one pattern.
pub(crate) fn host_pattern(play: &Play, scope: &Scope) -> Result<Value> {
    let origin = play.hosts.origin();
    let rendered =
        scope.render(&play.hosts).map_err(|error| error.context("in 'hosts'").at(origin))?;
    // An item that is a template may itself give a list.
    let patterns: Vec<_> =
        rendered.one_or_many().iter().flat_map(Value::one_or_many).map(Value::text).collect();
    if patterns.is_empty() {
        return Ok(Value::from("!all"));
    }
    Ok(Value::from(patterns.join(",")).secret_if(rendered.holds_secret()))
}

pub(crate) fn in_order(
    mut hosts: Vec<HostId>,
    play: &Play,
    scope: &Scope,
    inventory: &Inventory,
) -> Result<Vec<HostId>> {
    let Some(written) = play.option("order") else { return Ok(hosts) };
    let order = scope.render(written)?;
    if matches!(order.kind(), Kind::Omit) {
        return Ok(hosts);
    }
    match &*order.text() {
        "inventory" => {}
        "reverse_inventory" => hosts.reverse(),
        "sorted" => hosts.sort_by_key(|host| inventory.name(*host)),
        "reverse_sorted" => hosts.sort_by_key(|host| Reverse(inventory.name(*host))),
        "shuffle" => hosts.shuffle(&mut rand::rng()),
        _ => {
            let error = Error::invalid(format!("'{}' is not an order of hosts", order.shown()));
            let hint = "use inventory, reverse_inventory, sorted, reverse_sorted or shuffle";
            return Err(error.at(written.origin()).with_hint(hint));
        }
    }
    Ok(hosts)
}

/// Splits a play's hosts as its `serial` says. The last size repeats.
pub(crate) fn batches<'h>(
    play: &Play,
    scope: &Scope,
    hosts: &'h [HostId],
) -> Result<Vec<&'h [HostId]>> {
    let written = play.option("serial").unwrap_or(&Value::NULL);
    let serial = scope.render(written)?;
    let sizes = if matches!(serial.kind(), Kind::Omit) { &[] } else { serial.one_or_many() };
    let mut batches = Vec::new();
    let mut rest = hosts;
    while !rest.is_empty() {
        let mut count = rest.len();
        if let Some(size) = sizes.get(batches.len()).or(sizes.last()) {
            let Some(asked) = batch_size(&size.text(), hosts.len()) else {
                let size = size.clone().secret_if(serial.is_secret()).shown();
                let message = format!("'serial' takes counts or percentages, not '{size}'");
                return Err(Error::invalid(message).at(written.origin()));
            };
            // Zero means all the rest.
            if asked > 0 {
                count = count.min(asked);
            }
        }
        let (batch, later) = rest.split_at(count);
        batches.push(batch);
        rest = later;
    }
    Ok(batches)
}

/// A count, or a percentage of `total` that is at least one host.
fn batch_size(text: &str, total: usize) -> Option<usize> {
    let size: f64 = match text.trim().strip_suffix('%') {
        Some(percentage) => (percentage.parse::<f64>().ok()? / 100.0 * total as f64).max(1.0),
        None => text.trim().parse().ok()?,
    };
    Some(size as usize)
}

pub(crate) fn host_names(inventory: &Inventory, hosts: impl IntoIterator<Item = HostId>) -> Value {
    hosts.into_iter().map(|host| inventory.host_value(host)).collect()
}

/// The magic variables that list a play's hosts: all of them, those that haven't failed, and of
/// those the batch.
pub(crate) fn hosts_layer(all: Value, alive: Value, batch: Value) -> Layer {
    let lists = [
        ("ansible_play_hosts_all", all),
        ("ansible_play_hosts", alive),
        ("ansible_play_batch", batch.clone()),
        ("play_hosts", batch),
    ];
    Layer::new(Rank::Magic, "", Map::from_iter(lists))
}
