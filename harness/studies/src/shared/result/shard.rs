//! A share of a run, for one of several machines.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use unheap_report::units::list;

/// One of several equal shares of a run, from 1. It is saved as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(usize, usize)", into = "(usize, usize)")]
pub(crate) struct Shard {
    pub number: usize,
    pub count: usize,
}

impl From<(usize, usize)> for Shard {
    fn from((number, count): (usize, usize)) -> Self {
        Self { number, count }
    }
}

impl From<Shard> for (usize, usize) {
    fn from(Shard { number, count }: Shard) -> Self {
        (number, count)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        let shard = numbers.filter(|&(i, n)| (1..=n).contains(&i)).map(Self::from);
        shard.ok_or("write it like 2/4, from 1/4 to 4/4")
    }
}

impl Shard {
    /// Says which shards a result has, unless that is each of them once.
    pub(crate) fn missing(shards: &[Self]) -> Option<String> {
        let (mut shards, count) = (shards.to_vec(), shards.len());
        shards.sort_unstable();
        let names = list(shards.iter().map(|it| format!("{}/{}", it.number, it.count)), "and");
        let is_whole = shards.into_iter().eq((1..=count).map(|number| Self { number, count }));
        (!is_whole)
            .then(|| format!("Some shards are missing or repeated: this result has {names}."))
    }
}
