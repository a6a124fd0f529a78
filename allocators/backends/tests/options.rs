//! What a back end's options turn into. The oracle's tests check the back ends themselves.
#![cfg(test)]

use unheap_backends::Spec;

#[test]
fn options_become_the_allocators_own_variables() {
    let variables = |typed: &str| {
        let spec: Spec = typed.parse().unwrap();
        spec.environment().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    };
    let tunables = "glibc.malloc.arena_max=1:glibc.malloc.top_pad=65536";
    assert!(variables("system:arena_max=1,top_pad=64k")[0].ends_with(tunables));
    assert_eq!(variables("preload:libx.so,X_MODE=a:b"), ["LD_PRELOAD=libx.so", "X_MODE=a:b"]);
    let several = variables("preload:libx.so,MALLOC_CONF=narenas:1,thp:never,X=1");
    assert_eq!(several[1..], ["MALLOC_CONF=narenas:1,thp:never", "X=1"]);
    if cfg!(feature = "jemalloc") {
        assert_eq!(
            variables("jemalloc:narenas:1,thp:never"),
            variables("jemalloc:narenas=1,thp=never")
        );
    }
    if cfg!(feature = "mimalloc") {
        let expected = ["MIMALLOC_PURGE_DELAY=0", "MIMALLOC_ARENA_RESERVE=1048576"];
        assert_eq!(variables("mimalloc:purge_delay=0,arena_reserve=1MiB"), expected);
    }
}

#[test]
fn a_size_may_be_typed_as_a_report_shows_it() {
    let size = |text| unheap_backends::parse_size(text).ok();
    assert_eq!([size("1,048,576"), size("1.00 MiB")], [Some(1 << 20); 2]);
    assert_eq!([size("1,500MiB"), size("1,5")], [None; 2]);
}
