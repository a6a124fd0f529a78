//! What a back end's options turn into. The oracle's tests check the back ends themselves.
#![cfg(test)]

use unheap_backends::Spec;

fn variables(typed: &str) -> Vec<String> {
    let spec: Spec = typed.parse().unwrap();
    spec.environment().map(|(name, value)| format!("{name}={value}")).collect()
}

#[test]
fn options_become_the_allocators_own_variables() {
    let tunables = "glibc.malloc.arena_max=1:glibc.malloc.top_pad=65536";
    assert!(variables("system:arena_max=1,top_pad=64k")[0].ends_with(tunables));
    assert_eq!(variables("preload:libx.so,X_MODE=a:b"), ["LD_PRELOAD=libx.so", "X_MODE=a:b"]);
    let several = variables("preload:libx.so,MALLOC_CONF=narenas:1,thp:never,X=1");
    assert_eq!(several[1..], ["MALLOC_CONF=narenas:1,thp:never", "X=1"]);
}

#[test]
#[cfg_attr(not(feature = "jemalloc"), ignore = "needs --features jemalloc")]
fn jemalloc_takes_options_in_either_spelling() {
    for typed in ["jemalloc:narenas:1,thp:never", "jemalloc:narenas=1,thp=never"] {
        let [variable] = &variables(typed)[..] else { panic!("{typed} must set one variable") };
        assert!(variable.starts_with("_RJEM_MALLOC_CONF="), "{variable}");
        assert!(variable.ends_with("narenas:1,thp:never"), "{variable}");
    }
}

#[test]
#[cfg_attr(not(feature = "mimalloc"), ignore = "needs --features mimalloc")]
fn mimalloc_gets_a_variable_for_each_option() {
    let expected = ["MIMALLOC_PURGE_DELAY=0", "MIMALLOC_ARENA_RESERVE=1048576"];
    assert_eq!(variables("mimalloc:purge_delay=0,arena_reserve=1MiB"), expected);
}

#[test]
fn a_size_may_be_typed_as_a_report_shows_it() {
    let size = |text| unheap_backends::parse_size(text).ok();
    assert_eq!([size("1,048,576"), size("1.00 MiB")], [Some(1 << 20); 2]);
    assert_eq!([size("1,500MiB"), size("1,5")], [None; 2]);
}
