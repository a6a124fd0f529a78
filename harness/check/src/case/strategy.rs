//! Cases for proptest.

use arbitrary::Unstructured;
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};

use super::{Case, CaseOp};

/// A strategy over the operations that a fuzzer's inputs decode to. It shrinks by leaving some out.
pub fn cases() -> impl Strategy<Value = Case> {
    // Each is enough to decode any of its kind. Smaller bytes would not mean a simpler case.
    let (header, op) = (any::<[u8; 32]>().no_shrink(), any::<[u8; 24]>().no_shrink());
    let decode = |(header, ops): ([u8; 32], Vec<[u8; 24]>)| {
        let (case, profile) = Case::begin(&mut Unstructured::new(&header))?;
        let ops = ops.iter().map(|op| CaseOp::decode(&mut Unstructured::new(op), &profile));
        ops.collect::<arbitrary::Result<_>>().map(|ops| Case { ops, ..case })
    };
    (header, vec(op, 0..200)).prop_map(move |bytes| decode(bytes).expect("any bytes are a case"))
}
