//! The sweep, on code with a planted fault of each kind. It has a binary of its own, for the sake
//! of its global allocator.
#![cfg(test)]

use std::alloc::{Layout, System};
use std::collections::TryReserveError;
use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{io, mem, thread};

use allocator_api2::alloc::{Allocator, Global};
use allocator_api2::boxed::Box;
use unheap_check::sweep::Failure::{From, Once};
use unheap_check::sweep::{self, Error, Failing, Failure, Finding, Harm};

#[global_allocator]
static GLOBAL: Failing<System> = Failing(System);

fn block(bytes: usize) -> Result<Vec<u8>, TryReserveError> {
    let mut block = Vec::new();
    block.try_reserve_exact(bytes)?;
    Ok(black_box(block))
}

fn findings(result: Result<u64, Error>) -> Vec<Finding> {
    match result {
        Err(Error::Found(findings)) => findings,
        other => panic!("nothing was found: {other:?}"),
    }
}

/// Asserts that just these attempts went wrong, all in one way, and returns that.
#[track_caller]
fn harm_at(result: Result<u64, Error>, failures: &[Failure]) -> Harm {
    let findings = findings(result);
    assert_eq!(findings.iter().flat_map(|one| one.failure).collect::<Vec<_>>(), failures);
    assert!(findings.iter().all(|one| one.harm == findings[0].harm), "{findings:?}");
    findings[0].harm.clone()
}

#[test]
fn clean_code_passes_and_a_resize_counts() {
    let result = sweep::run(|| {
        let (mut first, second) = (block(10)?, block(20)?);
        first.try_reserve(1000).map(|()| (first, second))
    });
    assert_eq!(result.unwrap(), 3);
}

#[test]
fn a_leak_is_reported_with_its_allocation_and_size() {
    let result = sweep::run(|| {
        let held = (block(10).ok()?, block(20).ok()?);
        if block(30).is_err() {
            mem::forget(held);
        }
        block(40).ok()
    });
    let harm = harm_at(result, &[Once(3), From(3)]);
    assert!(matches!(harm, Harm::Leak { blocks: 2, bytes: 30, .. }), "{harm:?}");
}

#[test]
fn a_panic_is_reported_with_its_allocation_and_message() {
    let result = sweep::run(|| Some((block(1).ok()?, block(2).expect("no mesh"), block(3).ok()?)));
    let Harm::Panic(message) = harm_at(result, &[Once(2), From(2)]) else { panic!("no panic") };
    assert!(message.starts_with("no mesh: ") && message.contains(file!()), "{message}");
}

#[test]
fn an_abort_is_reported_with_its_allocation_and_place() {
    let (work, line) = (|| Some((block(1).ok()?, vec![7_u8; 2], block(3).ok()?)), line!());
    let result = sweep::run(work);
    let report = result.as_ref().unwrap_err().to_string();
    assert_eq!(harm_at(result, &[Once(2), From(2)]), Harm::Abort);
    let lines: Vec<_> = report.lines().map(str::trim).collect();
    assert_eq!(lines[0], "with allocation 2 refused, the work aborted");
    assert!(lines[1].contains(&format!("tests/sweep.rs:{line}:")), "{report}");
    assert_eq!(lines.last(), Some(&"and likewise in 1 more of the attempts"));
    assert!(!report.contains("src/sweep/"), "{report}");
}

#[test]
fn a_fallback_that_allocates_fails_only_when_memory_stays_short() {
    let result = sweep::run(|| block(100).unwrap_or_else(|_| vec![7; 10]));
    assert_eq!(harm_at(result, &[From(1)]), Harm::Abort);
}

#[test]
fn a_crash_is_reported() {
    // SAFETY: the signal ends a child.
    let result = sweep::run(|| block(1).map_err(|_| unsafe { libc::raise(libc::SIGILL) }));
    let Harm::Crash(status) = harm_at(result, &[Once(1), From(1)]) else { panic!("no crash") };
    assert_eq!(status.signal(), Some(libc::SIGILL));
}

#[test]
fn a_retry_without_end_is_a_hang_and_ends_the_sweep() {
    let insist = || while block(1).is_err() {};
    let result = sweep::run_within(Duration::from_secs(1), move || (insist(), insist()));
    assert_eq!(harm_at(result, &[From(1)]), Harm::Hang);
}

#[test]
fn one_kind_of_harm_does_not_hide_another() {
    let result = sweep::run(|| {
        let first = black_box(vec![7_u8; 8]);
        block(1).map_err(|_| mem::forget(first))
    });
    let report = result.unwrap_err().to_string();
    let headings: Vec<_> = report.lines().filter(|line| !line.starts_with(' ')).collect();
    let expected = [
        "with allocation 1 refused, the work aborted",
        "with allocation 2 refused, the work leaked a block of 8 bytes",
    ];
    assert_eq!(headings, expected);
}

#[test]
fn harm_with_nothing_refused_is_the_only_finding() {
    let report = sweep::run(|| block(5).map(mem::forget)).unwrap_err().to_string();
    assert_eq!(report, "with nothing refused, the work leaked a block of 5 bytes");
}

#[test]
fn work_that_the_sweep_cannot_see_does_not_pass() {
    assert!(matches!(sweep::run(|| Box::new_in(1, System)), Err(Error::NoAllocations)));
}

#[test]
fn lazy_statics_and_caught_panics_are_no_leaks() {
    static TABLE: OnceLock<Vec<u8>> = OnceLock::new();
    static ERROR_LOG: OnceLock<Vec<u8>> = OnceLock::new();
    let result = sweep::run(|| {
        TABLE.get_or_init(|| vec![7; 9]);
        assert!(std::panic::catch_unwind(|| panic!("{} lives", black_box(0))).is_err());
        block(1).map_err(|_| sweep::spared(|| ERROR_LOG.get_or_init(|| vec![7; 9])))
    });
    assert_eq!(result.unwrap(), 1);
}

#[test]
fn an_allocator_is_swept_and_counts_once_over_a_failing_global() {
    fn load(heap: impl Allocator + Copy) -> Option<()> {
        let raw = heap.allocate_zeroed(Layout::new::<[u8; 24]>()).ok()?.cast::<[u8; 24]>();
        let _second = Box::try_new_in(0_u64, heap).ok()?;
        // SAFETY: the block is this allocator's, and holds zeros.
        drop(unsafe { Box::from_raw_in(raw.as_ptr(), heap) });
        Some(())
    }
    for result in [sweep::run(|| load(Failing(System))), sweep::run(|| load(Failing(Global)))] {
        let harm = harm_at(result, &[Once(2), From(2)]);
        assert!(matches!(harm, Harm::Leak { blocks: 1, bytes: 24, .. }), "{harm:?}");
    }
}

#[test]
fn an_allocators_resizes_are_swept() {
    let result = sweep::run(|| {
        let mut list = allocator_api2::vec::Vec::new_in(Failing(System));
        list.try_reserve_exact(1).ok()?;
        list.try_reserve_exact(100).ok()?;
        list.push(1_u8);
        list.shrink_to_fit();
        Some(list)
    });
    assert_eq!(harm_at(result, &[Once(3), From(3)]), Harm::Abort);
}

#[test]
fn the_works_own_threads_are_swept() {
    let result = sweep::run(|| {
        let loader = || {
            let start = Box::try_new_in(1, Failing(System)).is_ok();
            start.then(|| block(1).expect("no texture"))
        };
        sweep::spared(|| thread::Builder::new().spawn(loader).unwrap().join().unwrap())
    });
    let is_ours =
        |one: &Finding| matches!(&one.harm, Harm::Panic(text) if text.contains("texture"));
    let findings = findings(result);
    assert_eq!(findings.iter().filter(|one| is_ours(one)).count(), 2, "{findings:?}");
}

#[test]
fn a_lock_that_another_thread_holds_at_the_fork_is_waited_out() {
    let (locked, is_locked) = mpsc::channel();
    let holder = thread::spawn(move || {
        let _lock = io::stderr().lock();
        locked.send(()).unwrap();
        thread::sleep(Duration::from_millis(200));
    });
    is_locked.recv().unwrap();
    let work = || (drop(io::stderr().lock()), block(1));
    assert_eq!(sweep::run(work).unwrap(), 1);
    holder.join().unwrap();
}
