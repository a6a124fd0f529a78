//! The owners of whole stacks.

use unheap_trace::build::TraceBuilder;
use unheap_trace::{Block, Site};

use super::survey::StackSurvey;
use super::{Hints, Owners};

/// The stack is given from its innermost frame.
fn owner_of(stack: &[&str], wrappers: &[&str]) -> Option<String> {
    let (mut builder, mut block) = (TraceBuilder::default(), Block::default());
    for function in stack.iter().rev() {
        let mut site = Site::default();
        (site.caller, site.function) = (block.site, Some(builder.symbols.intern(function)));
        block.site = Some(builder.symbols.add_site(site));
    }
    let thread = builder.start_thread().unwrap();
    builder.alloc(thread, block).unwrap();
    let mut survey = StackSurvey::default();
    builder.pending().iter().for_each(|event| survey.add(event, &builder.symbols));
    let hints =
        Hints { wrappers: wrappers.iter().map(|&it| it.into()).collect(), ..Hints::default() };
    let owners = Owners::of(survey, builder.symbols, &hints);
    let name = owners.name(block.site?);
    assert_eq!(name, owners.owner(block.site?).map(|owner| owners.location(owner.line).function));
    name
}

#[test]
fn the_owner_is_the_nearest_to_the_game_and_never_an_allocator() {
    let stack = [
        "unheap_record::report::report",
        "__rust_alloc",
        "alloc::alloc::alloc",
        "alloc::raw_vec::finish_grow",
        "alloc::vec::Vec<T,A>::push",
        "boost::grow",
        "game::spawn",
        "std::rt::lang_start",
    ];
    assert_eq!(owner_of(&stack, &[]).unwrap(), "game::spawn");
    assert_eq!(owner_of(&stack[..6], &[]).unwrap(), "boost::grow");
    assert_eq!(owner_of(&stack[..5], &[]).unwrap(), "alloc::raw_vec::finish_grow");
    assert_eq!(owner_of(&stack[..3], &[]), None);
}

#[test]
fn a_wrapper_owns_a_stack_that_shows_no_caller_of_it() {
    let stack = ["mi_malloc", "operator new(unsigned long)", "get_memory", "spawn"];
    assert_eq!(owner_of(&stack, &["get_memory"]).unwrap(), "spawn");
    assert_eq!(owner_of(&stack[..3], &["get_memory"]).unwrap(), "get_memory");
}
