//! `random` and `shuffle`, which give Python's numbers for a seed.

use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;
use num_traits::{ToPrimitive, Zero, float::FloatCore};
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use crate::error::{Error, Result};
use crate::python::{Args, expected, given, truncate, unread};
use crate::template::Runtime;
use crate::template::plugins::arguments::if_truthy;
use crate::template::plugins::{Filter, Input};
use crate::value::{Kind, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("random", random).taking(Input::Shallow),
    Filter::new("shuffle", shuffle).taking(Input::Shallow),
];

/// Python hashes numbers modulo 2^61 - 1.
pub(super) const HASH_BITS: i32 = 61;

/// Python's `random.Random`.
pub(crate) struct Random(Mt);

impl Random {
    /// Without a seed, the template's result is no longer shared or cached.
    pub fn new(runtime: &Runtime, seed: Option<&Value>) -> Result<Self> {
        let seed = match given(seed) {
            Some(seed) => seed_number(seed)?,
            None => {
                runtime.mark_random();
                BigUint::from_bytes_le(&rand::random::<[u8; 32]>())
            }
        };
        Ok(Self(Mt::new_with_key(if seed.is_zero() { vec![0] } else { seed.to_u32_digits() })))
    }

    /// A number from 0 up to but not including `bound`, which must not be 0.
    fn big_below(&mut self, bound: &BigUint) -> BigUint {
        let bits = bound.bits();
        loop {
            let word = |start: u64| self.0.next_u32() >> (start + 32).saturating_sub(bits);
            let number = BigUint::new((0..bits).step_by(32).map(word).collect());
            if number < *bound {
                return number;
            }
        }
    }

    fn below(&mut self, bound: usize) -> Option<usize> {
        if bound == 0 { None } else { self.big_below(&bound.into()).to_usize() }
    }

    /// Python's `choice`.
    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len())?)
    }
}

fn seed_number(seed: &Value) -> Result<BigUint> {
    let of_bytes = |bytes: &[u8]| BigUint::from_bytes_be(&[bytes, &Sha512::digest(bytes)].concat());
    match seed.kind() {
        Kind::Str(text) => Ok(of_bytes(text.as_bytes())),
        Kind::Bytes(bytes) => Ok(of_bytes(bytes)),
        Kind::Float(number) if number.is_finite() => Ok(float_hash(*number).into()),
        _ => match python::big_integer(seed) {
            Some(number) => Ok(number.magnitude().clone()),
            None => Err(expected("text or a number as the seed", seed)),
        },
    }
}

/// Python's `hash` of a float, as an unsigned word.
fn float_hash(number: f64) -> u64 {
    let (mantissa, exponent, sign) = number.integer_decode();
    let shifted = u128::from(mantissa) << i32::from(exponent).rem_euclid(HASH_BITS);
    let hash = (shifted % ((1 << HASH_BITS) - 1)) as i64 * i64::from(sign);
    (if hash == -1 { -2 } else { hash }).cast_unsigned()
}

fn whole_number(value: &Value) -> Result<BigInt> {
    let whole = match value.kind() {
        Kind::Float(number) if number.fract() == 0.0 => &truncate(*number)?,
        _ => value,
    };
    python::big_integer(whole).ok_or_else(|| expected("an integer", value))
}

fn random(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [start, step, seed] = args.bind(["start", "step", "seed"])?;
    let [start, step] = [start, step].map(if_truthy);
    let mut random = Random::new(runtime, seed)?;
    let nothing = || Error::template("there is nothing to choose from");
    if let Some(end) = python::big_integer(value) {
        let start = whole_number(start.unwrap_or(&0.into()))?;
        let step = whole_number(step.unwrap_or(&1.into()))?;
        let (Sign::Plus, count) = (end - &start).div_ceil(&step).into_parts() else {
            return Err(nothing());
        };
        return Ok((start + step * BigInt::from(random.big_below(&count))).into());
    }
    if start.is_some() || step.is_some() {
        return Err(Error::template("start and step apply only to an integer"));
    }
    match value.as_map() {
        // Python takes a dict for a sequence, and looks the position up as a key.
        Some(map) => {
            let found = random.below(map.len()).and_then(|at| map.get_key(&at.into()));
            found.cloned().ok_or_else(|| expected("a list or an integer", value))
        }
        None => random.choose(&runtime.iterate(value)?).cloned().ok_or_else(nothing),
    }
}

/// Ansible hands back what it can't shuffle.
fn shuffle(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [seed] = args.bind(["seed"])?;
    let Ok(items) = runtime.iterate(value) else { return Ok(value.clone()) };
    // Ansible stops halfway through such a list, and hands that back.
    if let Some(failure) = items.iter().find_map(|item| item.defined().err()) {
        return Err(unread(failure, "it"));
    }
    let mut items = items.into_owned();
    if let Ok(mut random) = Random::new(runtime, seed) {
        for place in (1..items.len()).rev() {
            items.swap(place, random.below(place + 1).unwrap_or(place));
        }
    }
    Ok(items.into())
}
