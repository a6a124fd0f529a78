use crate::{assert_refused, read};

#[test]
fn every_call_is_read() {
    let log = read(
        "==7== Command: ./game --fast\n\
         --7-- malloc(100) = 0xA0\n\
         --7-- realloc(0x0,20)malloc(20) = 0xB0\n\
         --7-- calloc(4611686018427387904,8)realloc(0xA0,300) = 0xC0\n\
         --7-- realloc(0xC0,999999) = 0x0\n\
         --7-- memalign(al 64, size 3) = 0x100\n\
         loading...--7-- _ZnwmSt11align_val_t(size 4, al 512) = 0x200\n\
         --7-- malloc_usable_size(0x200) = 4\n\
         --7-- realloc(0xB0,0)free(0xB0)\n--7--  = 0\n\
         the game's own output (with brackets)\n\
         --7-- _ZdlPvm(0x200)\n--7-- free(0x0)\n--7-- calloc(2,5) = 0xD0\n",
    );
    assert_eq!(log.totals(), (6, 327, 313));
    let aligns: Vec<_> =
        log.blocks().iter().filter_map(|block| Some(block.align?.bytes())).collect();
    assert_eq!(aligns, [64, 512]);
    assert!(log.blocks()[5].zeroed && log.trace.warnings().is_empty());
    assert_eq!(log.trace.origin().command.as_deref(), Some("./game --fast"));
}

#[test]
fn a_result_finds_its_call_after_a_thread_switch() {
    let log = read(
        "--7-- _Znwm(40)malloc(8) = 0xA0\n--7-- _Znam(5)free(0xA0)\n\
         --7--  = 0xB0\n--7--  = 0xC0\n--7-- _ZdlPv(0xB0)\n",
    );
    assert_eq!(log.totals(), (3, 45, 5));
}

#[test]
fn times_are_read_and_a_forked_child_is_left_out() {
    let log = read(
        "--00:00:00:01.500 7-- malloc(8) = 0xA0\n--00:00:00:01.600 9-- free(0xA0)\n\
         --00:00:01:01.750 7-- malloc(8) = 0xB0\n",
    );
    assert_eq!((log.totals(), log.trace.summary().duration_ms), ((2, 16, 16), 61_750));
    assert_eq!(log.trace.warnings(), ["1 line of another process was skipped (line 2)"]);
}

#[test]
fn a_damaged_call_and_a_log_with_none_are_named() {
    assert_refused("--7-- malloc(8) = 0xA0\n--7-- malloc(x) = 0xB0\n", "t:2: expected numbers");
    assert_refused("==7== Memcheck\n==7== Command: ./game\n", "t:2: the log has no calls");
}
