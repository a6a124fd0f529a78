//! Programs that must not compile. Each has a twin that does, and differs only in the marked part,
//! so a case cannot pass because of a typo.

macro_rules! refused {
    ($($name:ident $code:literal: $before:literal [$bad:literal / $good:literal] $after:literal)*) => {$(
        #[doc = concat!("```compile_fail", $code, "\nuse unheap_arenas::{*, collections::*};")]
        #[doc = concat!($before, $bad, $after, "\n```\n```\nuse unheap_arenas::{*, collections::*};")]
        #[doc = concat!($before, $good, $after, "\n```")]
        mod $name {}
    )*};
}

refused! {
    a_value_leaves_its_scope "":
        "Arena::with_capacity(64).scope(|scope| " ["scope.alloc(1)" / "*scope.alloc(1)"] ");"
    a_value_is_smuggled_out_of_its_scope ",E0521":
        "let arena = Arena::with_capacity(64); let mut kept = None;
         arena.scope(|scope| kept = Some(" ["scope" / "arena"] ".alloc(1)));"
    a_vector_leaves_its_scope "":
        "let arena = Arena::with_capacity(64);
         arena.scope(|scope| Vec::<u8, _>::new_in(" ["scope" / "&arena"] "));"
    a_value_leaves_the_scratch_arena "":
        "scratch(|arena| &*" ["arena.alloc_str(\"imp\")" / "\"imp\""] ");"
    a_value_outlives_a_reset ",E0502":
        "let mut arena = Arena::with_capacity(64); let health = arena.alloc(100);"
        ["arena.reset();" / ""] "*health -= 1;"
    a_scope_resets_its_arena ",E0596":
        "Arena::with_capacity(64).scope(|scope| { scope." ["reset" / "usage"] "(); });"
    an_arena_outlives_its_buffer ",E0505":
        "let mut buffer = Buffer::<64>::new(); let arena = Arena::new(&mut buffer);"
        ["drop(buffer);" / ""] "arena.alloc(1);"
    an_arena_outlives_its_parent ",E0505":
        "let parent = Arena::with_capacity(2048); let arena = Arena::new(&mut []).spill_to(&parent);"
        ["drop(parent);" / ""] "arena.alloc(1);"
    a_value_outlives_its_frame ",E0502":
        "let mut ring = FrameRing::<2>::with_capacity(64); let contact = ring.arena().alloc(1);"
        ["ring.end_frame();" / ""] "*contact += 1;"
    a_tickets_value_is_held_across_frames ",E0502":
        "let mut ring = FrameRing::<2>::with_capacity(64); let contact = ring.get(ring.keep(1));"
        ["ring.end_frame();" / ""] "assert!(contact.is_some());"
    a_ticket_outlives_what_its_value_borrows ",E0505":
        "let ring = FrameRing::<2>::with_capacity(64); let name = \"imp\".to_owned();
         let ticket = ring.keep(name.as_str());" ["drop(name);" / ""] "ring.get(ticket);"
    a_ticket_is_shortened_to_store_a_shorter_borrow "":
        "fn shorten<'a>(ticket: Ticket<&'static str>) -> Ticket<&" ["'a" / "'static"] " str> { ticket }"
    a_value_outlives_its_pool ",E0505":
        "let pool = Pool::with_capacity(1); let bullet = pool.alloc(1);" ["drop(pool);" / ""] "drop(bullet);"
    a_shared_pool_sends_a_value_that_must_stay_on_its_thread ",E0277":
        "let value = SharedPool::with_capacity(1).alloc(std::" ["rc::Rc" / "sync::Arc"] "::new(1));
         std::thread::spawn(move || drop(value));"
    a_shared_pools_value_outlives_what_it_borrows ",E0505":
        "let name = \"imp\".to_owned(); let _value = SharedPool::with_capacity(1).alloc(name.as_str());"
        ["drop(name);" / ""] ""
    a_heap_outlives_its_region ",E0505":
        "let mut region = Buffer::<4096>::new(); let heap = Heap::fixed(&mut region);"
        ["drop(region);" / ""] "heap.usage();"
    a_thread_outlives_its_heap ",E0505":
        "let heap = Heap::fixed(&mut []); let thread = heap.thread();" ["drop(heap);" / ""] "drop(thread);"
    two_threads_share_an_arena ",E0277":
        "let arena = Arena::with_capacity(64);
         std::thread::scope(|threads| { threads.spawn(" ["" / "move "] "|| *arena.alloc(1)); });"
    two_threads_share_a_cache ",E0277":
        "let heap = Heap::fixed(&mut []); let thread = heap.thread();
         std::thread::scope(|threads| { threads.spawn(" ["" / "move "] "|| format!(\"{thread:?}\")); });"
    budgets_promise_more_than_there_is ",E0080":
        "static ALL: Budgets<2> = Budgets::new([Quota::new(\"game\", 10), Quota::new(\"ai\", "
        ["11" / "10"] ").within(\"game\")]);"
}
