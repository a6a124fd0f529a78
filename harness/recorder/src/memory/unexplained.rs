//! Whether the memory outside a trace makes it partial.

use unheap_report::units::bytes;

use crate::REPORT_ITS_BLOCKS;
use crate::detour::inlining::OperatorNew;
use crate::elf;
use crate::hook::Role;
use crate::memory::MemoryMonitor;
use crate::modules::Module;

/// Less than this may be any library's scratch space, and decides no budget.
const LEAST_UNEXPLAINED: u64 = 32 << 20;
/// Unexplained memory counts from this fraction of the heap on.
const HEAP_PER_UNEXPLAINED: u64 = 4;
/// Static data is taken for a pool if there is this much, and it dwarfs the heap.
const LEAST_STATIC_POOL: u64 = 64 << 20;
const STATIC_PER_HEAP: u64 = 20;

/// The same, in a module that seems to have an allocator.
const LEAST_POOL: u64 = 1 << 20;
const POOL_PER_HEAP: u64 = 4;

/// Words that an allocator's messages leave in a file that has been stripped.
const ALLOCATOR_WORDS: [&str; 6] =
    ["mimalloc", "jemalloc", "tcmalloc", "rpmalloc", "snmalloc", "TBBmalloc"];

pub(super) fn partial_reason(
    monitor: &MemoryMonitor,
    modules: &[Module],
    is_forked: bool,
) -> Option<String> {
    let heap_bytes = monitor.most_heap_bytes;
    let (unexplained, statics) =
        (monitor.worst.usage.unexplained_bytes, monitor.memory.usage.static_bytes);
    let largest = monitor.worst.by_mapper.iter().max_by_key(|&(_, bytes)| bytes);
    let mapper = largest
        .filter(|&(_, &bytes)| bytes >= unexplained / 2)
        .and_then(|(&number, _)| modules.iter().find(|module| module.number == number));
    let outside = format!(
        "{} of the process's memory lie outside the trace, which explains {}",
        bytes(unexplained),
        bytes(heap_bytes)
    );
    let is_much = unexplained > heap_bytes / HEAP_PER_UNEXPLAINED;
    if let Some(reason) = modules.iter().find_map(|module| hidden_allocator(module, monitor)) {
        return Some(reason);
    }
    if is_much && unexplained >= LEAST_UNEXPLAINED {
        return Some(match mapper.map(Module::name) {
            Some(name) => format!(
                "{outside}: {name} mapped that memory itself; if it is an allocator's, name its \
                 functions with --alloc-symbol and --free-symbol, or {REPORT_ITS_BLOCKS}"
            ),
            None if is_forked => format!(
                "{outside}: the process was forked, and inherited them; run it in the foreground"
            ),
            None => format!(
                "{outside}; if they are an allocator's, name its functions with --alloc-symbol and \
                 --free-symbol, or {REPORT_ITS_BLOCKS}; if they are a recorded allocator's pool, \
                 written ahead of use, judge the trace with --allow-partial"
            ),
        });
    }
    (statics >= LEAST_STATIC_POOL && statics / STATIC_PER_HEAP > heap_bytes).then(|| {
        format!(
            "the process wrote {} of static data, and the trace explains {}; if that is an \
             allocator's pool, name its functions with --alloc-symbol and --free-symbol, or \
             {REPORT_ITS_BLOCKS}",
            bytes(statics),
            bytes(heap_bytes)
        )
    })
}

/// Far less memory counts if the module that holds it shows signs of an allocator.
fn hidden_allocator(module: &Module, monitor: &MemoryMonitor) -> Option<String> {
    let (targets, heap_bytes) = (&module.file.targets, monitor.most_heap_bytes);
    let [mapped, data] = [&monitor.worst.by_mapper, &monitor.data_by_module]
        .map(|all| all.get(&module.number).map_or(0, |&it| it));
    let is_detoured = targets.all.iter().any(|target| target.hook.role == Role::Alloc);
    let has_text = |texts| elf::with_elf(&module.open()?, |elf| elf::find_text(elf, texts));
    let is_pool =
        mapped + data >= LEAST_POOL.max(heap_bytes * POOL_PER_HEAP) && !monitor.has_reports;
    let allocator = if !is_detoured
        && mapped > heap_bytes / HEAP_PER_UNEXPLAINED
        && let Some(name) = has_text(&ALLOCATOR_WORDS)
    {
        name
    } else if is_pool && targets.operator_new != OperatorNew::NotItsOwn {
        "an operator new of its own"
    } else if is_pool
        && !is_detoured
        && !targets.has_default_rust_allocator
        && module.file.is_executable
        && has_text(&["/rustc/"]).is_some()
    {
        "a Rust allocator"
    } else {
        return None;
    };
    Some(format!(
        "{} holds {} outside the trace, which explains {}: it seems to have {allocator}, but stripped or \
         inlined; record a build that is neither, or {REPORT_ITS_BLOCKS}",
        module.name(),
        bytes(mapped + data),
        bytes(heap_bytes)
    ))
}
