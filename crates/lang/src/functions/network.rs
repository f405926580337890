//! Address arithmetic on CIDR prefixes.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use oxisol_value::Integer;

use super::error::{FunctionError, Result};
use super::function::{BOOL, Call, Function, STRING, STRINGS, list_of_strings, number, string};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        "cidrcontains",
        "Whether a prefix holds an address or another prefix.",
        &[string("containing_prefix"), string("contained_ip_or_prefix")],
        &BOOL,
        cidrcontains,
    )
    .maybe_null(),
    Function::new(
        "cidrhost",
        "The address of a numbered host.",
        &[string("prefix"), number("hostnum")],
        &STRING,
        cidrhost,
    ),
    Function::new("cidrnetmask", "The dotted mask of an IPv4 prefix.", &[string("prefix")], &STRING, cidrnetmask),
    Function::new(
        "cidrsubnet",
        "A numbered subnet of a prefix.",
        &[string("prefix"), number("newbits"), number("netnum")],
        &STRING,
        cidrsubnet,
    ),
    Function::new("cidrsubnets", "Consecutive subnets of given sizes.", &[string("prefix")], &STRINGS, cidrsubnets)
        .with_rest(number("newbits")),
];

#[derive(Clone, Copy)]
struct Address {
    value: u128,
    /// 32 or 128.
    bits: u32,
}

impl Address {
    /// Leading zeros are allowed, and do not mean octal.
    fn parse(text: &str) -> Option<Self> {
        let mut plain = String::with_capacity(text.len());
        for part in text.split_inclusive(['.', ':']) {
            let digits = part.trim_end_matches(['.', ':']).len();
            plain.push_str(
                &part[part.bytes().take(digits.saturating_sub(1)).take_while(|&byte| byte == b'0').count()..],
            );
        }
        Some(match plain.parse().ok()? {
            std::net::IpAddr::V4(address) => Self { value: address.to_bits().into(), bits: 32 },
            std::net::IpAddr::V6(address) => Self { value: address.to_bits(), bits: 128 },
        })
    }

    /// The address in IPv4, if it is one or is the IPv6 form of one.
    fn as_v4(self) -> Option<Ipv4Addr> {
        let is_mapped_into_v6 = self.value >> 32 == 0xffff;
        if self.bits == 32 || is_mapped_into_v6 { Some(Ipv4Addr::from_bits(self.value as u32)) } else { None }
    }

    fn with_value(self, value: u128) -> Self {
        Self { value, ..self }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_v4() {
            Some(address) => address.fmt(f),
            None => Ipv6Addr::from_bits(self.value).fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
struct Prefix {
    first: Address,
    length: u32,
}

fn ones(count: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - count)
}

impl Prefix {
    fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/').filter(|(_, length)| !length.starts_with('+'))?;
        let address = Address::parse(address)?;
        let length = length.parse().ok()?;
        let first = address.with_value(address.value & !ones(address.bits.checked_sub(length)?));
        Some(Self { first, length })
    }

    fn argument(call: &Call, position: usize) -> Result<Self> {
        const WRONG: &str = "is not an address and a prefix length, such as 10.0.0.0/16";
        let text = call.text(position);
        Self::parse(text)
            .ok_or_else(|| FunctionError::at(position, format!("it {WRONG}")).or_revealing(format!("{text:?} {WRONG}")))
    }

    fn host_bits(self) -> u32 {
        self.first.bits - self.length
    }

    fn last(self) -> u128 {
        self.first.value | ones(self.host_bits())
    }

    /// The first subnet that is longer by the argument at `position`.
    fn extended(self, call: &Call, position: usize) -> Result<Self> {
        let added = call.count(position)?;
        let free = self.host_bits();
        if added > free as usize {
            let error = FunctionError::at(position, "the prefix has fewer bits left than that");
            return Err(error.or_revealing(format!("{self} has {free} bits left, so it cannot take {added} more")));
        }
        Ok(Self { length: self.length + added as u32, ..self })
    }

    fn starting_at(self, value: u128) -> Self {
        Self { first: self.first.with_value(value), ..self }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = if self.first.as_v4().is_some() { 32u32.saturating_sub(self.host_bits()) } else { self.length };
        write!(f, "{}/{length}", self.first)
    }
}

fn whole(call: &Call, position: usize) -> Result<Integer> {
    call.number(position).to_integer().ok_or_else(|| FunctionError::at(position, "it must be a whole number"))
}

fn cidrhost(call: &Call) -> Result {
    let prefix = Prefix::argument(call, 0)?;
    let number = whole(call, 1)?;
    let last = ones(prefix.host_bits());
    let from_start = if number < Integer::ZERO { &number + last + 1 } else { number.clone() };
    let host = u128::try_from(from_start).ok().filter(|&host| host <= last).ok_or_else(|| {
        FunctionError::at(1, "the prefix has no host of that number")
            .or_revealing(format!("{prefix} has hosts 0 to {last}, and none numbered {number}"))
    })?;
    // In the IPv6 form of an IPv4 prefix, Terraform puts the number in the first 32 bits.
    let shift = if prefix.first.as_v4().is_some() { prefix.first.bits - 32 } else { 0 };
    Ok(prefix.first.with_value(prefix.first.value | host << shift).to_string().into())
}

fn cidrnetmask(call: &Call) -> Result {
    let prefix = Prefix::argument(call, 0)?;
    prefix.first.as_v4().ok_or_else(|| FunctionError::at(0, "only an IPv4 prefix has a dotted mask"))?;
    Ok(prefix.first.with_value(ones(prefix.first.bits) & !ones(prefix.host_bits())).to_string().into())
}

fn cidrsubnet(call: &Call) -> Result {
    let prefix = Prefix::argument(call, 0)?;
    let subnet = prefix.extended(call, 1)?;
    let number = whole(call, 2)?;
    let last = ones(subnet.length - prefix.length);
    let number = u128::try_from(&number).ok().filter(|&number| number <= last).ok_or_else(|| {
        FunctionError::at(2, "the prefix has no subnet of that size and number")
            .or_revealing(format!("{prefix} has /{} subnets 0 to {last}, and none numbered {number}", subnet.length))
    })?;
    Ok(subnet.starting_at(prefix.first.value | number.unbounded_shl(subnet.host_bits())).to_string().into())
}

fn cidrsubnets(call: &Call) -> Result {
    let prefix = Prefix::argument(call, 0)?;
    let mut subnets = Vec::new();
    let mut previous = None::<Prefix>;
    for position in 1..call.len() {
        if call.integer(position)? < 1 {
            return Err(FunctionError::at(position, "a subnet must add at least 1 bit"));
        }
        let mut subnet = prefix.extended(call, position)?;
        if let Some(previous) = previous {
            let taken = previous.last() | ones(subnet.host_bits());
            if taken == prefix.last() {
                let error = FunctionError::at(position, "the prefix has no room left for this subnet");
                return Err(
                    error.or_revealing(format!("{prefix} has no room for a /{} after {previous}", subnet.length))
                );
            }
            subnet = subnet.starting_at(taken + 1);
        }
        subnets.push(subnet.to_string());
        previous = Some(subnet);
    }
    Ok(list_of_strings(subnets))
}

fn cidrcontains(call: &Call) -> Result {
    let outer = Prefix::argument(call, 0)?;
    let inner = match Address::parse(call.text(1)) {
        Some(first) => Prefix { first, length: first.bits },
        None => Prefix::argument(call, 1)?,
    };
    let is_v4 = outer.first.as_v4().is_some();
    if is_v4 != inner.first.as_v4().is_some() {
        return Err(FunctionError::new("one argument is IPv4 and the other is IPv6"));
    }
    let own_bits = |value: u128| if is_v4 { value & ones(32) } else { value };
    let starts_inside = own_bits(outer.first.value) <= own_bits(inner.first.value);
    Ok((starts_inside && own_bits(inner.last()) <= own_bits(outer.last())).into())
}
