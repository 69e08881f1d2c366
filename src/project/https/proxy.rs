//! Which proxy the environment names for a URL. Python and Go read the same variables differently.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

use super::Tool;
use crate::error::{Error, Result};
use crate::project::Loader;

pub(super) fn for_url(url: &Url, like: Tool, loader: &Loader) -> Result<Option<Url>> {
    let name = format!("{}_proxy", url.scheme());
    let written = variable(&name, like, loader)?;
    if written.is_empty() || is_exempt(url, &variable("no_proxy", like, loader)?, like) {
        return Ok(None);
    }
    // No message quotes the variable, since it may hold a password.
    let whole = if written.contains("://") { written } else { format!("http://{written}") };
    let proxy = Url::parse(&whole)
        .map_err(|cause| Error::invalid(format!("${name} is no URL: {cause}")))?;
    match proxy.scheme() {
        "http" | "https" => Ok(Some(proxy)),
        other => Err(Error::unsupported(format!("kkvars can't use the {other} proxy in ${name}"))),
    }
}

/// The variable in either letter case. It is empty if it isn't set.
fn variable(name: &str, like: Tool, loader: &Loader) -> Result<String> {
    let lower = loader.env(name)?;
    let upper = loader.env(&name.to_uppercase())?;
    let chosen = match like {
        Tool::Ansible => lower.or(upper),
        Tool::Go => upper.filter(|text| !text.is_empty()).or(lower),
    };
    Ok(chosen.unwrap_or_default())
}

fn is_exempt(url: &Url, no_proxy: &str, like: Tool) -> bool {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let no_proxy = no_proxy.to_lowercase();
    let mut entries = no_proxy.split(',').map(str::trim);
    match like {
        Tool::Ansible => no_proxy == "*" || entries.any(|entry| python_exempts(entry, host, port)),
        Tool::Go => is_loopback(host) || entries.any(|entry| go_exempts(entry, host, port)),
    }
}

/// An entry is a host or a domain. Python knows no wildcards or networks.
fn python_exempts(entry: &str, host: &str, port: u16) -> bool {
    let domain = without_port(entry, port).trim_start_matches('.');
    host == domain || is_below(host, domain)
}

fn go_exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Some(host) = address(host) {
        return match entry.parse::<IpNet>() {
            Ok(network) => network.contains(&host),
            Err(_) => address(without_port(entry, port)) == Some(host),
        };
    }
    let name = without_port(entry, port);
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => is_below(host, domain),
        None => host == name || is_below(host, name),
    }
}

/// An entry with another port keeps it, and so matches no host.
fn without_port(entry: &str, port: u16) -> &str {
    entry.strip_suffix(&format!(":{port}")).unwrap_or(entry)
}

fn is_below(host: &str, domain: &str) -> bool {
    !domain.is_empty() && host.ends_with(&format!(".{domain}"))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_each_tool_reads_it() {
        for (url, no_proxy, for_ansible, for_kustomize) in [
            ("http://a.example", "b.example, A.Example", true, true),
            ("http://a.example", ".a.example", true, false),
            ("http://www.a.example", "a.example", true, true),
            ("http://www.a.example", "*.a.example", false, true),
            ("http://data.example", "a.example,", false, false),
            ("http://a.example:81", "a.example:81", true, true),
            ("http://a.example:81", "a.example:82", false, false),
            ("http://a.example", "*", true, true),
            ("http://a.example", "b.example,*", false, true),
            ("http://192.0.2.7", "192.0.2.0/24", false, true),
            ("http://[2001:db8::1]:81", "[2001:db8::1]:81", true, true),
            ("http://localhost", "", false, true),
            ("http://127.0.0.1", "", false, true),
        ] {
            let url = url.parse().unwrap();
            let found = [Tool::Ansible, Tool::Go].map(|like| is_exempt(&url, no_proxy, like));
            assert_eq!(found, [for_ansible, for_kustomize], "{url} with {no_proxy}");
        }
    }
}
