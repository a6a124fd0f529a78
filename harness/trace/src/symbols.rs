//! Call sites and names, each stored once.

use std::num::NonZeroU32;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ThreadId;

/// A string in a trace's [`Symbols`]: a tag, function, file, module or thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(NonZeroU32);

/// A [`Site`] in a trace's [`Symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(NonZeroU32);

/// One frame of a call stack. Stacks form a tree, each frame pointing at its caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The frame that called this one, or into which it was inlined.
    pub caller: Option<SiteId>,
    /// The executable or library.
    pub module: Option<Name>,
    /// The return address as an offset into the module, or 0 where that is unknown. With the top
    /// bit set, it is a [bare address](Site::bare_address).
    pub offset: u64,
    /// The function.
    pub function: Option<Name>,
    /// The source file.
    pub file: Option<Name>,
    /// The line in the source file, or 0 where that is unknown.
    pub line: u32,
}

impl Site {
    const BARE_ADDRESS: u64 = 1 << 63;

    /// The frame's address in the process, if the source did not say where its module lay. That
    /// tells frames apart within one trace, and is another in the next run.
    pub fn bare_address(&self) -> Option<u64> {
        self.module.and(self.offset.checked_sub(Self::BARE_ADDRESS))
    }

    #[cfg(feature = "files")]
    pub(crate) fn at_bare_address(self, address: u64) -> Self {
        Self { offset: address | self.module.map_or(0, |_| Self::BARE_ADDRESS), ..self }
    }
}

/// Which build of a module was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildId {
    /// As sites name it. One that was reloaded may have several builds.
    pub module: Name,
    /// The linker's build id, in lower-case hexadecimal.
    pub id: Name,
}

/// A thread that its source knew by something other than its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NamedThread {
    pub(crate) thread: ThreadId,
    pub(crate) name: Name,
}

/// The names and call sites that a trace's events refer to. It grows as the trace is read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbols {
    pub(crate) names: Vec<Arc<str>>,
    pub(crate) sites: Vec<Site>,
    /// In order of starting.
    pub(crate) threads: Vec<NamedThread>,
    pub(crate) build_ids: Vec<BuildId>,
    /// The length of all the names.
    pub(crate) text_bytes: usize,
    by_text: FxHashMap<Arc<str>, Name>,
}

/// How many entries each table of some [`Symbols`] has.
#[derive(Clone, Copy, Default)]
pub(crate) struct SymbolCounts {
    names: usize,
    sites: usize,
    threads: usize,
    build_ids: usize,
}

/// The entries that some [`Symbols`] have gained.
pub(crate) struct NewSymbols {
    names: Vec<Arc<str>>,
    sites: Vec<Site>,
    threads: Vec<NamedThread>,
    build_ids: Vec<BuildId>,
}

impl Symbols {
    /// The text of a name.
    ///
    /// # Panics
    /// May panic if the name is from another trace.
    pub fn text(&self, name: Name) -> &str {
        &self.names[name.0.get() as usize - 1]
    }

    /// The innermost frame of a call stack.
    ///
    /// # Panics
    /// May panic if the site is from another trace.
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.index()]
    }

    /// A site in a few words: its function, or else its module and offset.
    pub fn label(&self, id: SiteId) -> String {
        let site = self.site(id);
        match (site.function, site.module) {
            (Some(function), _) => self.text(function).to_owned(),
            (None, Some(module)) if site.offset == 0 || site.bare_address().is_some() => {
                self.text(module).to_owned()
            }
            (None, Some(module)) => format!("{}+{:#x}", self.text(module), site.offset),
            (None, None) => format!("{:#x}", site.offset),
        }
    }

    /// What the source called the thread with this [index](ThreadId::index), unless that was the
    /// index itself. A name may be used again after its thread has ended.
    pub fn thread_name(&self, index: usize) -> Option<&str> {
        self.name_of_thread(index).map(|name| self.text(name))
    }

    pub(crate) fn name_of_thread(&self, index: usize) -> Option<Name> {
        let at = self.threads.binary_search_by_key(&index, |named| named.thread.index()).ok()?;
        Some(self.threads[at].name)
    }

    /// Names a thread. Threads must be named in order of starting.
    pub fn name_thread(&mut self, thread: ThreadId, name: Name) {
        self.threads.push(NamedThread { thread, name });
    }

    /// The builds of the modules that sites name, as far as the source knew them.
    pub fn build_ids(&self) -> &[BuildId] {
        &self.build_ids
    }

    /// Says that this build of a module was loaded.
    pub fn add_build_id(&mut self, module: Name, id: Name) {
        self.build_ids.push(BuildId { module, id });
    }

    /// Every site, each after its caller.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// Adds the names and sites that `ahead` has gained, under the same numbers.
    pub(crate) fn catch_up_with(&mut self, ahead: &Self) {
        let counts = SymbolCounts { threads: ahead.threads.len(), ..self.counts() };
        self.append(ahead.since(counts));
    }

    pub(crate) fn counts(&self) -> SymbolCounts {
        SymbolCounts {
            names: self.names.len(),
            sites: self.sites.len(),
            threads: self.threads.len(),
            build_ids: self.build_ids.len(),
        }
    }

    pub(crate) fn since(&self, earlier: SymbolCounts) -> NewSymbols {
        NewSymbols {
            names: self.names[earlier.names..].to_vec(),
            sites: self.sites[earlier.sites..].to_vec(),
            threads: self.threads[earlier.threads..].to_vec(),
            build_ids: self.build_ids[earlier.build_ids..].to_vec(),
        }
    }

    pub(crate) fn append(&mut self, new: NewSymbols) {
        for text in new.names {
            self.intern(&text);
        }
        self.sites.extend(new.sites);
        self.threads.extend(new.threads);
        self.build_ids.extend(new.build_ids);
    }

    /// The name with this text, which is added if it is new.
    pub fn intern(&mut self, text: &str) -> Name {
        if let Some(&name) = self.by_text.get(text) {
            return name;
        }
        let name = Name(next_number(&self.names));
        self.text_bytes += text.len();
        let text: Arc<str> = text.into();
        self.names.push(text.clone());
        self.by_text.insert(text, name);
        name
    }

    /// Removes every site, so that the sites can be added again under new numbers.
    pub fn take_sites(&mut self) -> Vec<Site> {
        std::mem::take(&mut self.sites)
    }

    /// Adds a site, whose caller must have been added before.
    pub fn add_site(&mut self, site: Site) -> SiteId {
        let id = SiteId(next_number(&self.sites));
        self.sites.push(site);
        id
    }
}

#[cfg(feature = "files")]
impl Symbols {
    /// The name with this number, counted from 1, if there is one yet.
    pub(crate) fn name_numbered(&self, number: u64) -> Option<Name> {
        existing(number, &self.names).map(Name)
    }

    /// The site with this number, counted from 1, if there is one yet.
    pub(crate) fn site_numbered(&self, number: u64) -> Option<SiteId> {
        existing(number, &self.sites).map(SiteId)
    }
}

#[cfg(feature = "files")]
impl Name {
    pub(crate) fn number(self) -> u64 {
        self.0.get().into()
    }
}

impl SiteId {
    /// The site as an index into a table. A caller's is lower than its callee's.
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    #[cfg(feature = "files")]
    pub(crate) fn number(self) -> u64 {
        self.0.get().into()
    }
}

fn next_number<T>(table: &[T]) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(u32::try_from(table.len()).unwrap_or(u32::MAX))
}

#[cfg(feature = "files")]
fn existing<T>(number: u64, table: &[T]) -> Option<NonZeroU32> {
    NonZeroU32::new(u32::try_from(number).ok()?).filter(|_| number <= table.len() as u64)
}
