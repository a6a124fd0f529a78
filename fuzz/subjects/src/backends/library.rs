//! A plug-in, or a preloaded `malloc`. A plug-in may be given its heap only once, so it stays open on a thread of its own.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use unheap_backends::{Backend, HeapSize, Spec, Visitor};
use unheap_check::{Case, Subject, Violation};

const DEFAULT_HEAP: HeapSize = HeapSize::Default(16 << 20);

/// An open library.
pub struct LibraryTarget {
    cases: Sender<Case>,
    verdicts: Receiver<Result<(), Violation>>,
}

impl LibraryTarget {
    /// Opens a `plugin:` or a `preload:` back end.
    pub fn open(spec: &str) -> Result<Self, unheap_backends::Error> {
        let spec: Spec = spec.parse()?;
        let ((cases, work), (answers, verdicts)) = (channel(), channel());
        let visitor = LibraryThread { cases: work, verdicts: answers };
        let server = thread::spawn(move || spec.open(DEFAULT_HEAP, visitor));
        if verdicts.recv().is_err() {
            server.join().expect("opening does not panic")?;
        }
        Ok(Self { cases, verdicts })
    }

    /// Checks one input. The library keeps whatever state the earlier ones left.
    pub fn run(&self, input: &[u8]) {
        let Some(case) = Case::from_fuzzer(input) else { return };
        self.cases.send(case.clone()).expect("the library's thread is alive");
        if let Err(violation) = self.verdicts.recv().expect("the library's thread is alive") {
            panic!("{violation}, in {case:?}");
        }
    }
}

struct LibraryThread {
    cases: Receiver<Case>,
    /// The first is an `Ok`, which says that the library is open.
    verdicts: Sender<Result<(), Violation>>,
}

impl Visitor for LibraryThread {
    type Output = ();

    fn visit<B: Backend>(self, backend: &B) {
        let subject = Subject::backend(backend);
        self.verdicts.send(Ok(())).expect("`open` is waiting");
        for case in self.cases {
            self.verdicts.send(subject.check(&case)).expect("`run` is waiting");
        }
    }
}
