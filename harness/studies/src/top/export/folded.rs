//! Folded stacks: a line of `outer;inner VALUE` for each.

use rustc_hash::FxHashMap;
use unheap_report::printable;

use super::{MOST_BYTES, Profile, TOO_LARGE};
use crate::shared::call_trees::{Path, TreeBuilder};

impl Profile {
    pub(in crate::top) fn folded(&self) -> Result<Vec<u8>, &'static str> {
        let mut builder = TreeBuilder::new(&self.owners, 0);
        let mut sums = FxHashMap::<Path, u64>::default();
        for tally in self.classes.iter().filter(|it| self.by.of(&it.usage) > 0) {
            let sum = sums.entry(builder.down_to_allocator(tally.class.block)).or_default();
            *sum = sum.saturating_add(self.by.of(&tally.usage));
        }
        let mut names = sums.keys().flat_map(|&path| builder.names_of(path));
        names
            .try_fold(MOST_BYTES, |room, name| room.checked_sub(name.len() + 1))
            .ok_or(TOO_LARGE)?;
        let mut lines = Vec::from_iter(sums.into_iter().map(|(path, sum)| {
            let mut names = Vec::from_iter(builder.names_of(path).map(escape));
            names.reverse();
            format!("{} {sum}\n", names.join(";"))
        }));
        lines.sort_unstable();
        Ok(lines.concat().into_bytes())
    }
}

/// The form has no quoting, so what a reader would take for its syntax is replaced.
fn escape(name: &str) -> String {
    let mut name = printable(name.trim()).replace(';', ",");
    // A number before the value would be the first of two, as in a differential profile.
    if let Some(space) = name.rfind(' ').filter(|&at| name[at + 1..].parse::<f64>().is_ok()) {
        name.replace_range(space..=space, "_");
    }
    if name.is_empty() || name.starts_with('#') { format!("_{name}") } else { name }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_never_taken_for_syntax() {
        let names = ["[u8; 4]", "level 2", "# note", "a\nb 1", " ", "f(int, int) const"];
        let escaped = ["[u8, 4]", "level_2", "_# note", "a\\nb_1", "_", "f(int, int) const"];
        assert_eq!(names.map(super::escape), escaped);
    }
}
