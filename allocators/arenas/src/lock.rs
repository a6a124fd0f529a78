//! A lock that never allocates: one that sleeps where std has such a lock, or else one that spins.

#[cfg(all(feature = "std", any(target_os = "linux", target_os = "android", windows)))]
mod sleeping {
    use std::sync::{Mutex, PoisonError};

    pub(crate) use std::sync::MutexGuard as Guard;

    pub(crate) struct Lock<T: ?Sized>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }
    }

    impl<T: ?Sized> Lock<T> {
        #[inline]
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            // No hook or parent runs under a lock, so a panic cannot have left a change half made.
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        }
    }
}

#[cfg(all(feature = "std", any(target_os = "linux", target_os = "android", windows)))]
pub(crate) use sleeping::{Guard, Lock};
#[cfg(not(all(feature = "std", any(target_os = "linux", target_os = "android", windows))))]
pub(crate) use spin::mutex::{SpinMutex as Lock, SpinMutexGuard as Guard};
