//! An address with a prefix length, read and written as Python's `netaddr` does.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::python::parse_int;

/// The order is that of a sorted list of networks: IPv4 first, then by address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Net {
    /// 32 or 128.
    pub bits: u32,
    pub address: u128,
    pub prefix: u32,
}

pub(super) const V4: u32 = 32;
pub(super) const V6: u32 = 128;
/// Where IPv6 keeps a copy of IPv4, `::ffff:0:0`.
pub(super) const MAPPED: u128 = 0xffff << V4;

/// A number whose lowest `count` bits are set.
pub(super) fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(V6 - count).unwrap_or(0)
}

impl Net {
    pub fn new(bits: u32, address: u128, prefix: u32) -> Option<Self> {
        if address > low_bits(bits) || prefix > bits {
            return None;
        }
        Some(Self { bits, address, prefix })
    }

    pub fn parse_address(text: &str) -> Option<Self> {
        match text.parse().ok()? {
            IpAddr::V4(address) => Self::new(V4, address.to_bits().into(), V4),
            IpAddr::V6(address) => Self::new(V6, address.to_bits(), V6),
        }
    }

    /// An address, perhaps with a prefix length, a netmask or a hostmask after a slash.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((address, suffix)) = text.split_once('/') else {
            return Self::parse_address(text);
        };
        let host = Self::parse_address(address)?;
        let prefix = match parse_int(suffix, 10) {
            Some(length) => length.as_i64()?.try_into().ok()?,
            None => {
                let mask = Self::parse_address(suffix).filter(|mask| mask.bits == host.bits)?;
                mask.length_as_netmask().or(mask.length_as_hostmask())?
            }
        };
        Self::new(host.bits, host.address, prefix)
    }

    pub fn length_as_netmask(self) -> Option<u32> {
        self.at(self.address ^ low_bits(self.bits)).length_as_hostmask()
    }

    pub fn length_as_hostmask(self) -> Option<u32> {
        let ones = self.address.count_ones();
        if self.address == low_bits(ones) { Some(self.bits - ones) } else { None }
    }

    pub fn is_v4(self) -> bool {
        self.bits == V4
    }

    /// Another address, with the same prefix length.
    pub fn at(self, address: u128) -> Self {
        Self { address, ..self }
    }

    /// The address that is `offset` further on, if there is one.
    pub fn plus(self, offset: &BigInt) -> Option<Self> {
        Self::new(self.bits, (offset + self.address).to_u128()?, self.prefix)
    }

    /// The network's address at `index`, counting from the end if that is negative.
    pub fn nth(self, index: &BigInt) -> Option<Self> {
        let found = if *index < BigInt::ZERO {
            self.last().plus(&(index + 1))
        } else {
            self.first().plus(index)
        };
        found.filter(|found| self.holds(*found))
    }

    pub fn host_bits(self) -> u32 {
        self.bits - self.prefix
    }

    pub fn size(self) -> BigInt {
        BigInt::from(1) << self.host_bits()
    }

    pub fn hostmask(self) -> Self {
        self.at(low_bits(self.host_bits()))
    }

    pub fn netmask(self) -> Self {
        self.at(low_bits(self.bits) ^ self.hostmask().address)
    }

    pub fn first(self) -> Self {
        self.at(self.address & self.netmask().address)
    }

    pub fn last(self) -> Self {
        self.at(self.address | self.hostmask().address)
    }

    /// The first and last addresses that hosts can have. Both ends of a /31 count, and a /32 has
    /// none.
    pub fn usable(self) -> Option<(Self, Self)> {
        match self.host_bits() {
            0 => None,
            1 => Some((self.first(), self.last())),
            _ => Some((self.at(self.first().address + 1), self.at(self.last().address - 1))),
        }
    }

    /// Whether `other`'s own address is in this network.
    pub fn holds(self, other: Self) -> bool {
        self.bits == other.bits && self.at(other.address).first() == self.first()
    }

    /// Whether all of `other` is in this network.
    pub fn covers(self, other: Self) -> bool {
        self.holds(other) && other.prefix >= self.prefix
    }

    /// Whether the address is in one of a list of networks, which spaces separate.
    pub fn is_in(self, networks: &str) -> bool {
        networks.split_whitespace().filter_map(Self::parse).any(|network| network.holds(self))
    }

    pub fn is_multicast(self) -> bool {
        self.is_in("224.0.0.0/4 ff00::/8")
    }

    pub fn is_loopback(self) -> bool {
        self.is_in("127.0.0.0/8 ::1")
    }

    /// The address alone. Like C's `inet_ntop`, it writes an embedded IPv4 address with dots.
    pub fn ip(self) -> String {
        let low = Ipv4Addr::from_bits(self.address as u32);
        match self.address {
            _ if self.is_v4() => low.to_string(),
            0x1_0000..=0xffff_ffff => format!("::{low}"),
            address => Ipv6Addr::from_bits(address).to_string(),
        }
    }

    /// The address as Python's own `ipaddress` writes it, with no dots in IPv6.
    pub fn plain_ip(self) -> String {
        match self.address >> V4 {
            _ if self.is_v4() => self.ip(),
            0xffff => format!("::ffff:{:x}:{:x}", (self.address >> 16) as u16, self.address as u16),
            _ => Ipv6Addr::from_bits(self.address).to_string(),
        }
    }

    /// The address in pieces of `width` bits, the highest first.
    pub fn pieces(self, width: u32) -> impl DoubleEndedIterator<Item = u128> {
        (0..self.bits / width)
            .rev()
            .map(move |place| self.address >> (place * width) & low_bits(width))
    }
}

impl fmt::Display for Net {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.ip(), self.prefix)
    }
}
