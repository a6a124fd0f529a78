//! A lock that never allocates: one that sleeps where std has such a lock, or else one that spins.

#[cfg(all(feature = "std", any(target_os = "linux", target_os = "android", windows)))]
mod sleeping {
    use std::sync::{Mutex, PoisonError};

    pub(crate) use std::sync::MutexGuard as Guard;

    const TRIES: u32 = 64;
    const PAUSES: u32 = 8;

    pub(crate) struct Lock<T: ?Sized>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }
    }

    impl<T: ?Sized> Lock<T> {
        #[inline]
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            self.0.try_lock().unwrap_or_else(|_| self.wait())
        }

        /// A holder is done in a microsecond or two, which is longer than std spins, and far
        /// shorter than a sleep.
        #[cold]
        fn wait(&self) -> Guard<'_, T> {
            for _ in 0..TRIES {
                (0..PAUSES).for_each(|_| core::hint::spin_loop());
                if let Ok(guard) = self.0.try_lock() {
                    return guard;
                }
            }
            // No hook or parent runs under a lock, so a panic cannot have left a change half made.
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        }
    }
}

#[cfg(all(feature = "std", any(target_os = "linux", target_os = "android", windows)))]
pub(crate) use sleeping::{Guard, Lock};
#[cfg(not(all(feature = "std", any(target_os = "linux", target_os = "android", windows))))]
pub(crate) use spin::mutex::{SpinMutex as Lock, SpinMutexGuard as Guard};
