//! Limits on guessing passwords. They are counted in the database, so they hold across replicas and restarts.

use std::net::{IpAddr, Ipv6Addr};

use axum::http::{HeaderMap, StatusCode};
use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};

use crate::access::tokens;
use crate::error::{Error, Result};
use crate::store::{Db, Tally, sql};

const WINDOW: SignedDuration = SignedDuration::from_mins(15);
/// For one account from one address. It is the lowest, so that one address cannot lock anybody else out.
const MOST_FOR_PAIR: i64 = 10;
const MOST_FOR_ACCOUNT: i64 = 50;
const MOST_FOR_ADDRESS: i64 = 50;

/// Counted as a failure from the start, so that guesses sent together cannot pass a limit.
pub(super) struct Attempt {
    pair: String,
    account: String,
    address: String,
}

impl Attempt {
    pub(super) async fn count(db: &Db, from: IpAddr, name: &str) -> Result<Self> {
        let account = tokens::hash(name);
        let address = network_of(from).to_string();
        let now = Timestamp::now();
        let attempt = Self { pair: format!("{account} {address}"), account, address };
        db.delete_all::<Tally>(sql!("WHERE ends_at < ?", now)).await?;
        let transaction = db.begin().await?;
        let limits = [
            (&attempt.pair, MOST_FOR_PAIR),
            (&attempt.account, MOST_FOR_ACCOUNT),
            (&attempt.address, MOST_FOR_ADDRESS),
        ];
        for (id, most) in limits {
            let first = sql!("INSERT INTO tallies (id, failures, ends_at) VALUES (?, 1, ?)", id, now + WINDOW);
            let further = sql!("ON CONFLICT (id) DO UPDATE SET failures = tallies.failures + 1");
            transaction.execute(first.then(further)).await?;
            let Tally { failures, ends_at, .. } = transaction.get(id).await?;
            if failures > most {
                let minutes = ends_at.duration_since(now).as_mins() + 1;
                let detail = format!("Too many wrong passwords. Try again in {minutes} min.");
                return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, detail));
            }
        }
        transaction.commit().await?;
        Ok(attempt)
    }

    pub(super) async fn forgive(self, transaction: &Db) -> Result<()> {
        transaction.delete::<Tally>(&self.pair).await?;
        for id in [self.account, self.address] {
            transaction.execute(sql!("UPDATE tallies SET failures = failures - 1 WHERE id = ?", id)).await?;
        }
        Ok(())
    }
}

/// One subscriber has a whole /64.
fn network_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

/// Anybody can send `X-Forwarded-For`, so only what trusted proxies added to it counts.
pub(crate) fn client_address(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(',')).map(str::trim);
    let mut address = peer.to_canonical();
    while proxies.iter().any(|proxy| proxy.contains(&address))
        && let Some(hop) = hops.next()
        && let Ok(earlier) = hop.parse().or_else(|_| hop.parse().map(|with_port: std::net::SocketAddr| with_port.ip()))
    {
        address = IpAddr::to_canonical(&earlier);
    }
    address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trusted_proxies_name_the_client() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, expected) in [
            ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
            ("10.0.0.1", "203.0.113.9, 198.51.100.7, 10.0.0.2", "198.51.100.7"),
            ("::ffff:10.0.0.1", "198.51.100.7:4431", "198.51.100.7"),
            ("10.0.0.1", "198.51.100.7, nonsense", "10.0.0.1"),
        ] {
            let headers = HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), forwarded.parse().unwrap())]);
            assert_eq!(client_address(peer.parse().unwrap(), &headers, &proxies).to_string(), expected);
        }
    }

    #[test]
    fn an_ipv6_network_counts_as_one_address() {
        assert_eq!(network_of("2001:db8:1:2:3:4:5:6".parse().unwrap()).to_string(), "2001:db8:1:2::");
    }
}
