//! One back end as the user named it, and the settings that can be added to it.

use std::collections::BTreeMap;
use std::fmt;

use unheap_backends::{Spec, Traits};

use super::known;

const HEAP: &str = "heap";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Setting {
    pub(super) name: String,
    value: String,
}

impl Setting {
    pub(super) fn new(name: &str, value: &str) -> Option<Self> {
        (!name.is_empty() && !value.is_empty())
            .then(|| Self { name: name.into(), value: value.into() })
    }

    pub(super) fn heap(bytes: u64) -> Self {
        let value = if bytes.is_multiple_of(1 << 20) {
            format!("{}MiB", bytes >> 20)
        } else {
            format!("{}KiB", bytes >> 10)
        };
        Self { name: HEAP.into(), value }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

/// Settings that are added to a back end, at most one of each name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings(BTreeMap<String, Setting>);

impl Settings {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Setting> {
        self.0.values()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The change's settings take the place of any of the same name.
    pub(super) fn with(&self, change: &Self) -> Self {
        self.iter().chain(change.iter()).cloned().collect()
    }

    pub(super) fn without(&self, gone: &[&Setting]) -> Self {
        self.iter().filter(|setting| !gone.contains(setting)).cloned().collect()
    }
}

impl FromIterator<Setting> for Settings {
    fn from_iter<I: IntoIterator<Item = Setting>>(settings: I) -> Self {
        Self(settings.into_iter().map(|it| (it.name.clone(), it)).collect())
    }
}

pub(super) struct Family {
    pub(super) base: Spec,
    /// The variable that lists a preloaded jemalloc's settings.
    list_variable: Option<&'static str>,
    /// False if it has no lock, and the game has threads.
    pub(super) is_shippable: bool,
    /// What is worth trying, the likeliest first.
    pub(super) changes: Vec<Settings>,
}

impl Family {
    pub(super) fn bare(base: &Spec) -> Self {
        Self { base: base.clone(), list_variable: None, is_shippable: true, changes: Vec::new() }
    }

    /// It leaves alone the settings that the user typed, but for a heap's length.
    pub(super) fn new(base: &Spec, traits: &Traits, peak_live_bytes: u64) -> Self {
        let mut family = Self::bare(base);
        match base.name() {
            _ if traits.fixed_heap.is_some() => {
                let step = if peak_live_bytes < 32 << 20 { 64 << 10 } else { 1 << 20 };
                let length =
                    |percent: u64| (peak_live_bytes / 100 * percent).max(1).next_multiple_of(step);
                let heaps =
                    known::HEAP_PERCENTS.map(|it| Settings::from_iter([Setting::heap(length(it))]));
                family.changes.extend(heaps);
            }
            "system" => family.add(known::GLIBC, |name| Some(name.into())),
            "mimalloc" => family.add(known::MIMALLOC, |name| Some(name.into())),
            "jemalloc" => family.add(known::JEMALLOC, |name| Some(name.into())),
            "arena" => family.add(known::ARENA, |name| Some(name.into())),
            // A preloaded library's version is its path.
            "preload" => {
                family.add_for_library(&std::fs::read(&traits.version).unwrap_or_default())
            }
            _ => {}
        }
        family
    }

    /// A library has the name of each setting that it reads.
    fn add_for_library(&mut self, library: &[u8]) {
        let has = |text: &str| memchr::memmem::find(library, text.as_bytes()).is_some();
        self.add(known::VARIABLES, |name| has(name).then(|| name.into()));
        if has("mimalloc") {
            self.add(known::MIMALLOC, |name| {
                has(name).then(|| format!("MIMALLOC_{}", name.to_uppercase()))
            });
        }
        self.list_variable =
            ["_RJEM_MALLOC_CONF", "JE_MALLOC_CONF", "MALLOC_CONF"].into_iter().find(|it| has(it));
        if self.list_variable.is_some() {
            self.add(known::JEMALLOC, |name| Some(name.into()));
        }
    }

    /// `spell` gives a setting's name for this back end, if it has that setting.
    fn add(&mut self, known: &[&str], spell: impl Fn(&str) -> Option<String>) {
        let typed = self.base.to_string();
        let is_typed = |name: &str| typed.split([':', ',', '=', '.']).any(|word| word == name);
        for change in known {
            let setting = |text: &str| {
                let (name, value) = text.split_once('=')?;
                Setting::new(&spell(name)?, value)
            };
            let settings = change.split(',').filter_map(setting).filter(|it| !is_typed(&it.name));
            let settings = Settings::from_iter(settings);
            if !settings.is_empty() && !self.changes.contains(&settings) {
                self.changes.push(settings);
            }
        }
    }

    /// The back end with these settings, as `-b` takes it.
    pub(super) fn spec(&self, settings: &Settings) -> Result<Spec, unheap_backends::Error> {
        if settings.is_empty() {
            return Ok(self.base.clone());
        }
        let typed = self.base.to_string();
        let (name, arguments) = typed.split_once(':').unwrap_or((&typed, ""));
        let is_replaced = |argument: &str| {
            settings.iter().any(|it| argument.starts_with(&format!("{}=", it.name)))
        };
        let kept = arguments.split(',').filter(|it| !it.is_empty() && !is_replaced(it));
        let is_listed =
            |it: &&Setting| self.list_variable.is_some() && it.name.contains(char::is_lowercase);
        let (listed, own): (Vec<_>, Vec<_>) = settings.iter().partition(is_listed);
        let mut arguments =
            Vec::from_iter(kept.map(String::from).chain(own.iter().map(|it| it.to_string())));
        if let Some(variable) = self.list_variable.filter(|_| !listed.is_empty()) {
            let theirs =
                self.base.environment().filter(|it| it.0 == variable).map(|it| it.1.to_owned());
            let all = theirs.chain(listed.iter().map(|it| format!("{}:{}", it.name, it.value)));
            arguments.push(format!("{variable}={}", Vec::from_iter(all).join(",")));
        }
        format!("{name}:{}", arguments.join(",")).parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(family: &Family) -> Vec<Spec> {
        family.changes.iter().filter_map(|change| family.spec(change).ok()).collect()
    }

    fn of_library(typed: &str, library: &str) -> Vec<Spec> {
        let mut family = Family::bare(&typed.parse().unwrap());
        family.add_for_library(library.as_bytes());
        changes(&family)
    }

    #[test]
    fn a_library_gets_only_the_settings_that_it_names() {
        let typed = |library| {
            Vec::from_iter(of_library("preload:a.so", library).iter().map(Spec::to_string))
        };
        assert_eq!(typed("mimalloc_ allow_decommit"), ["preload:a.so,MIMALLOC_ALLOW_DECOMMIT=0"]);
        assert_eq!(typed("TCMALLOC_SKIP_SBRK"), ["preload:a.so,TCMALLOC_SKIP_SBRK=1"]);
        assert_eq!(typed("MALLOC_CONF")[0], "preload:a.so,MALLOC_CONF=narenas:1,thp:always");
        assert!(typed("malloc free").is_empty());
    }

    #[test]
    fn what_the_user_typed_is_kept() {
        let first = &of_library("preload:a.so,MALLOC_CONF=narenas:4,X=1", "MALLOC_CONF")[0];
        let variables = Vec::from_iter(first.environment().skip(1));
        assert_eq!(variables, [("X", "1"), ("MALLOC_CONF", "narenas:4,thp:always")]);
        let family = Family::new(&"system:arena_max=4".parse().unwrap(), &Traits::new(""), 0);
        let all = Vec::from_iter(changes(&family).iter().map(Spec::to_string));
        assert!(all.len() > 9 && all.iter().all(|it| it.matches("arena_max").count() == 1));
    }
}
