//! An editable trace as people read it.

use unheap_trace::{Action, Event, Lifetime, Symbols};

use super::EditableTrace;

impl EditableTrace {
    /// Its first few calls, for use in a sentence.
    pub fn in_one_line(&self) -> String {
        const MOST: usize = 8;
        let calls = self.events.iter().take(MOST).map(|event| call(event.action));
        let rest = (self.events.len() > MOST).then(|| "...".to_owned());
        calls.chain(rest).collect::<Vec<_>>().join("; ")
    }

    /// At most `most` lines, each with its event's number. A run of like calls takes two, and the
    /// middle of a long trace is left out. `names` is as for [`Self::to_trace`].
    pub fn listing(&self, most: usize, names: &Symbols) -> Vec<String> {
        let width = self.events.len().to_string().len();
        let is_threaded = self.events.iter().any(|event| event.thread.index() > 0);
        let line = |index: usize| {
            let event = &self.events[index];
            let thread = match names.thread_name(self.steps[index].thread as usize) {
                _ if !is_threaded => String::new(),
                Some(name) => format!("thread {name:?}: "),
                None => format!("thread {}: ", event.thread.index()),
            };
            format!("{:width$}  {thread}{}", index + 1, call(event.action))
        };
        let (mut lines, mut index) = (Vec::new(), 0);
        for run in self.events.chunk_by(is_like) {
            if run.len() > 4 {
                let between = format!("{:width$}  ... {} more like it", "", run.len() - 2);
                lines.extend([line(index), between, line(index + run.len() - 1)]);
            } else {
                lines.extend((index..index + run.len()).map(line));
            }
            index += run.len();
        }
        if lines.len() > most {
            lines
                .splice(most / 2..=lines.len() - most.div_ceil(2), [format!("{:width$}  ...", "")]);
        }
        lines
    }
}

fn is_like(first: &Event, second: &Event) -> bool {
    first.thread == second.thread
        && match (first.action, second.action) {
            (Action::Alloc(_, first), Action::Alloc(_, second)) => first == second,
            (Action::Free(first), Action::Free(second)) => {
                first.index().abs_diff(second.index()) == 1
            }
            (first, second) => first == second,
        }
}

fn call(action: Action) -> String {
    match action {
        Action::Alloc(slot, block) => {
            let name = if block.zeroed { "calloc" } else { "alloc" };
            let lifetime = match block.lifetime {
                Lifetime::Scope => ", for the scope".to_owned(),
                Lifetime::Frames(frames) => format!(", for {frames} frame(s)"),
                _ => String::new(),
            };
            let align = block.align_or_natural().bytes();
            format!("#{} = {name}({}, align {align}{lifetime})", slot.index(), block.size)
        }
        Action::Realloc(slot, block) => format!("realloc(#{}, {})", slot.index(), block.size),
        Action::Free(slot) => format!("free(#{})", slot.index()),
        Action::Touch(slot, touched) => format!("#{} has {touched} bytes written", slot.index()),
        Action::Frame => "the frame ends".to_owned(),
        Action::ScopeBegin => "a scope begins".to_owned(),
        Action::ScopeEnd => "the scope ends".to_owned(),
        Action::Phase(_) => "a phase begins".to_owned(),
        _ => "the thread ends".to_owned(),
    }
}
