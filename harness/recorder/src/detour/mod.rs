//! Plans the detours of a process's modules, for the shim to carry out.

pub(crate) mod inlining;
mod known;
mod signature;
mod stub;
pub(crate) mod targets;

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Options;
use crate::hook::{Detour, MOST_DETOURS, Role, Stub};
use crate::modules::{Module, ModuleChanges};
use crate::os::maps::MapsEntry;
use crate::protocol::{PAGE, flag};
pub use signature::AllocatorFunction;
use targets::{DetourTarget, DynamicSymbol};

/// How far a stub may lie from its module: what a jump spans, less some to spare.
const REACH: u64 = (1 << 31) - (1 << 20);
const LOWEST_ADDRESS: u64 = 1 << 20;

/// What has been detoured in one process so far.
#[derive(Default)]
pub(crate) struct Detours {
    /// Each detoured function's name, by its address.
    names: FxHashMap<u64, String>,
    /// Why a function that matters is not detoured, by its name.
    failures: FxHashMap<String, &'static str>,
    refusals: Vec<String>,
    /// The frame function's address, while its module is loaded.
    frame_function: Option<u64>,
}

/// The detours of some new modules.
#[derive(Default)]
pub(crate) struct NewDetours {
    pub(crate) detours: Vec<Detour>,
    pub(crate) stub_areas: Vec<Range<u64>>,
}

impl Detours {
    pub(crate) fn plan(
        &mut self,
        changes: &ModuleChanges,
        loaded: &[Module],
        maps: &[MapsEntry<'_>],
        is_wanted: impl Fn(Role) -> bool,
    ) -> NewDetours {
        let is_gone = |address: &mut u64| changes.gone.iter().any(|it| it.range.contains(address));
        self.frame_function.take_if(is_gone);
        let mut planned = NewDetours::default();
        for module in changes.new.iter().filter(|module| !module.is_shim()) {
            let targets = &module.file.targets;
            self.refusals.extend_from_slice(&targets.refusals);
            let targets = Vec::from_iter(targets.all.iter().filter(|it| is_wanted(it.hook.role)));
            if targets.is_empty() {
                continue;
            }
            let length = (targets.len() * size_of::<Stub>()).next_multiple_of(PAGE) as u64;
            let area = vacant_area(&module.range, length, maps, &planned.stub_areas);
            planned.stub_areas.extend(area.clone());
            for (index, target) in targets.into_iter().enumerate() {
                let function = module.bias.wrapping_add(target.address);
                if target.hook.role == Role::Frame
                    && *self.frame_function.get_or_insert(function) != function
                {
                    continue;
                }
                let room = area.as_ref().filter(|_| planned.detours.len() < MOST_DETOURS / 2);
                let detours = room.ok_or("there is no room beside it").and_then(|area| {
                    let stub_address = area.start + (index * size_of::<Stub>()) as u64;
                    detours_of(target, module, stub_address, loaded, maps)
                        .ok_or("its first instructions cannot be moved; name another function")
                });
                self.names.insert(function, target.name.clone());
                match detours {
                    Ok(detours) => planned.detours.extend(detours),
                    Err(cause) => drop(self.failures.insert(target.name.clone(), cause)),
                }
            }
        }
        planned
    }

    pub(crate) fn note_unpatched(&mut self, function: u64) {
        let name = self.names.get(&function).cloned().unwrap_or_default();
        self.failures.insert(name, "its code could not be patched");
    }

    /// Why the frame function marked no frames, if that was for want of a detour.
    pub(crate) fn frame_warning(&self, name: &str) -> Option<String> {
        Some(format!("{name} marks no frames: {}", self.failure_of(name)?))
    }

    /// Why calls of the allocator functions that the user named were missed.
    pub(crate) fn partial_reasons(&self, options: &Options) -> Vec<String> {
        let reason = |wanted: &AllocatorFunction| {
            let name = &wanted.name;
            let refusal = self.refusals.iter().find(|it| it.starts_with(&format!("{name} ")));
            let cause = refusal.map(String::as_str).or_else(|| self.failure_of(name))?;
            Some(format!("the calls of {name} were not recorded: {cause}"))
        };
        options.allocator_functions.iter().filter_map(reason).collect()
    }

    /// Whether the loader could not be followed, so that later libraries went without detours.
    pub(crate) fn misses_libraries(&self) -> bool {
        self.failure_of("_dl_debug_state").is_some()
    }

    fn failure_of(&self, name: &str) -> Option<&'static str> {
        let is_missing = !self.names.values().any(|known| known == name);
        let missing = "no symbol has that name; name a function that is not stripped or inlined";
        self.failures.get(name).copied().or(is_missing.then_some(missing))
    }
}

/// Patches the function's start. If it is too short for that, an exported function is still caught
/// by changing its symbol, and each pointer that the loader has bound to it.
fn detours_of(
    target: &DetourTarget,
    module: &Module,
    stub_address: u64,
    loaded: &[Module],
    maps: &[MapsEntry<'_>],
) -> Option<Vec<Detour>> {
    let function = module.bias.wrapping_add(target.address);
    let detour = |stub, address: u64, old, new, length| {
        let protection = maps.iter().find(|map| map.range.contains(&address))?.protection();
        let [stub_address, function, address] = [stub_address, function, address].map(|at| at as _);
        Some(Detour { stub_address, stub, function, address, old, new, length, protection })
    };
    if let Some(stub) = stub::with_moved_start(target, function, stub_address) {
        let mut old = [0; 8];
        old[..stub::JUMP_BYTES].copy_from_slice(&target.code[..stub::JUMP_BYTES]);
        let jump = stub::jump(function, stub_address);
        return Some(vec![detour(stub, function, old, jump, stub::JUMP_BYTES)?]);
    }
    // That misses the calls within its module, which the user must not be left to find out.
    let is_users = target.hook.role == Role::Frame || flag::is_named(target.hook.flags);
    let DynamicSymbol { name, value_at } = target.export.as_ref().filter(|_| !is_users)?;
    let (stub, entry) =
        (stub::in_front(target.hook, function, stub_address), stub::entry_of(stub_address));
    let replace = |address, old: u64, new: u64| {
        detour(stub, address, old.to_le_bytes(), new.to_le_bytes(), 8)
    };
    let value_at = module.bias.wrapping_add(*value_at);
    let symbol = replace(value_at, target.address, entry.wrapping_sub(module.bias));
    let pointers = loaded.iter().filter(|it| !it.is_shim()).flat_map(|it| it.pointers_to(name));
    Some(symbol.into_iter().chain(pointers.filter_map(|at| replace(at, function, entry))).collect())
}

/// As far below a module as a jump allows, since the kernel fills the space just below first, and
/// the main heap grows into the space above the executable. Failing that, as far above.
fn vacant_area(
    module: &Range<u64>,
    length: u64,
    maps: &[MapsEntry<'_>],
    planned: &[Range<u64>],
) -> Option<Range<u64>> {
    let page = PAGE as u64;
    let lowest = module.end.saturating_sub(REACH).max(LOWEST_ADDRESS).next_multiple_of(page);
    // The space below the stack is the stack's, and nothing may lie above the last mapping.
    let top = maps.iter().take_while(|map| map.path != "[stack]").last()?.range.end;
    let reachable = lowest..((module.start + REACH) / page * page).min(top);
    let taken: rangemap::RangeSet<u64> =
        maps.iter().map(|map| &map.range).chain(planned).cloned().collect();
    let gaps: Vec<_> = taken.gaps(&reachable).filter(|gap| gap.end - gap.start >= length).collect();
    let below = gaps.first().filter(|gap| gap.start < module.start).map(|gap| gap.start);
    let start = below.or(gaps.last().map(|gap| gap.end - length))?;
    Some(start..start + length)
}
