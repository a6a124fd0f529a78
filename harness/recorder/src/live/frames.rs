//! The lengths of a game's frames of play, from its marks.

#[derive(Default)]
pub(super) struct FrameTimes {
    pub(super) lengths_ns: Vec<u64>,
    /// Once one kind has marked a frame, weaker kinds are ignored.
    marker: u64,
    /// When this frame began, unless it has any loading in it.
    began_ns: Option<u64>,
    /// `None` until the game marks a phase.
    is_loading: Option<bool>,
}

impl FrameTimes {
    pub(super) fn frame(&mut self, marker: u64, now_ns: u64) {
        if marker > self.marker {
            *self = Self { marker, is_loading: self.is_loading, ..Self::default() };
        }
        if marker == self.marker {
            // Marks from two threads may be a little out of order.
            self.lengths_ns.extend(self.began_ns.map(|began| now_ns.saturating_sub(began)));
            self.began_ns = (self.is_loading != Some(true)).then_some(now_ns);
        }
    }

    pub(super) fn loading(&mut self) {
        (self.is_loading, self.began_ns) = (Some(true), None);
    }

    pub(super) fn play(&mut self) {
        if self.is_loading.replace(false).is_none() {
            (self.lengths_ns, self.began_ns) = (Vec::new(), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_frames_of_play_by_the_strongest_marker_count() {
        let mut times = FrameTimes::default();
        [(0, 1), (0, 5), (1, 10), (0, 11), (1, 20)]
            .into_iter()
            .for_each(|(by, ns)| times.frame(by, ns));
        assert_eq!(times.lengths_ns, [10]);
        times.play();
        [100, 116].into_iter().for_each(|ns| times.frame(1, ns));
        times.loading();
        [500, 900].into_iter().for_each(|ns| times.frame(1, ns));
        times.play();
        [1000, 1017].into_iter().for_each(|ns| times.frame(1, ns));
        assert_eq!(times.lengths_ns, [16, 17]);
    }
}
