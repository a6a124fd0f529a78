//! A lock that never allocates: one that sleeps where std has such a lock, or else one that spins.

/// Makes a system call without changing `errno`, as C's `free` must.
#[cfg(any(known_os, sleeping_lock))]
#[inline]
pub(crate) fn keeping_errno<R>(call: impl FnOnce() -> R) -> R {
    let before = errno::errno();
    let result = call();
    errno::set_errno(before);
    result
}

#[cfg(sleeping_lock)]
mod sleeping {
    use std::sync::{Mutex, PoisonError, TryLockError};

    pub(crate) use std::sync::MutexGuard as Guard;

    const TRIES: u32 = 64;
    const PAUSES: u32 = 8;

    /// It ignores poison. A panic passes through it only from a user's broken `VirtualMemory`, and
    /// the program will allocate again as it unwinds.
    pub(crate) struct Lock<T: ?Sized>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }
    }

    impl<T: ?Sized> Lock<T> {
        #[inline]
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            self.try_lock().unwrap_or_else(|| self.wait())
        }

        #[inline]
        pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
            match self.0.try_lock() {
                Ok(guard) => Some(guard),
                Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => None,
            }
        }

        /// A holder is done in a microsecond or two, which is longer than std spins, and far
        /// shorter than a sleep.
        #[cold]
        fn wait(&self) -> Guard<'_, T> {
            for _ in 0..TRIES {
                (0..PAUSES).for_each(|_| core::hint::spin_loop());
                if let Some(guard) = self.try_lock() {
                    return guard;
                }
            }
            super::keeping_errno(|| self.0.lock()).unwrap_or_else(PoisonError::into_inner)
        }
    }
}

#[cfg(not(sleeping_lock))]
mod spinning {
    #[cfg(not(feature = "std"))]
    use spin::relax::Spin as Relax;
    #[cfg(feature = "std")]
    use spin::relax::Yield as Relax;

    pub(crate) use spin::mutex::SpinMutexGuard as Guard;

    pub(crate) type Lock<T> = spin::mutex::SpinMutex<T, Relax>;
}

#[cfg(sleeping_lock)]
pub(crate) use sleeping::{Guard, Lock};
#[cfg(not(sleeping_lock))]
pub(crate) use spinning::{Guard, Lock};

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::Lock;

    #[test]
    fn a_lock_works_after_a_panic_under_it() {
        let lock = Lock::new(1);
        let panics = std::panic::AssertUnwindSafe(|| {
            let _guard = lock.lock();
            std::panic::resume_unwind(std::boxed::Box::new(()));
        });
        assert!(std::panic::catch_unwind(panics).is_err());
        assert_eq!(*lock.lock(), 1);
        assert!(lock.try_lock().is_some());
    }
}
