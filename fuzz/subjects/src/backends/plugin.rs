//! A plug-in. It may be given its heap only once, so it stays open on a thread of its own.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use unheap_backends::{Backend, HeapSize, Spec, Visitor};
use unheap_check::{Case, Subject, Violation};

const DEFAULT_HEAP: HeapSize = HeapSize::Default(16 << 20);

/// An open plug-in.
pub struct PluginTarget {
    cases: Sender<Case>,
    verdicts: Receiver<Result<(), Violation>>,
}

impl PluginTarget {
    /// Opens `LIB[,heap=SIZE]`.
    pub fn open(arguments: &str) -> Result<Self, unheap_backends::Error> {
        let spec: Spec = format!("plugin:{arguments}").parse()?;
        let ((cases, work), (answers, verdicts)) = (channel(), channel());
        let visitor = PluginThread { cases: work, verdicts: answers };
        let server = thread::spawn(move || spec.open(DEFAULT_HEAP, visitor));
        if verdicts.recv().is_err() {
            server.join().expect("opening does not panic")?;
        }
        Ok(Self { cases, verdicts })
    }

    /// Checks one input. The plug-in keeps whatever state the earlier ones left.
    pub fn run(&self, input: &[u8]) {
        let Some(case) = Case::from_fuzzer(input) else { return };
        self.cases.send(case.clone()).expect("the plug-in's thread is alive");
        if let Err(violation) = self.verdicts.recv().expect("the plug-in's thread is alive") {
            panic!("{violation}, in {case:?}");
        }
    }
}

struct PluginThread {
    cases: Receiver<Case>,
    /// The first is an `Ok`, which says that the plug-in is open.
    verdicts: Sender<Result<(), Violation>>,
}

impl Visitor for PluginThread {
    type Output = ();

    fn visit<B: Backend>(self, backend: &B) {
        let subject = Subject::backend(backend);
        self.verdicts.send(Ok(())).expect("`open` is waiting");
        for case in self.cases {
            self.verdicts.send(subject.check(&case)).expect("`run` is waiting");
        }
    }
}
