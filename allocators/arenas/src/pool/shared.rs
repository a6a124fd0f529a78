//! A pool of one type that threads share.
//!
//! Its free slots are spread over shards, each with a lock. A thread keeps to one shard, so threads
//! meet only when one of them has run out.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};
use core::{array, fmt, iter};
use std::sync::Arc;

use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::{FreeList, Pool};
use crate::{AllocError, Arena};

const SHARDS: usize = 16;
/// The most slots that pass from one shard to another at a time.
const BATCH: usize = 64;

/// A fixed number of slots for values of one type, which any thread may fill and any may free.
///
/// Neither the pool nor its [`SharedPooled`] values borrow anything, so they can be an ECS's
/// resources and components. The slots' memory is freed when the pool and all its values are gone.
///
/// ```
/// use unheap_arenas::SharedPool;
///
/// let bullets = SharedPool::<[f32; 4]>::with_capacity(2);
/// let first = bullets.alloc([0.0; 4]);
/// let second = bullets.alloc([1.0; 4]);
/// assert!(bullets.try_alloc([2.0; 4]).is_err());
/// std::thread::spawn(move || drop(first)).join().unwrap();
/// assert_eq!(*bullets.alloc([2.0; 4]), [2.0; 4]);
/// drop(bullets);
/// assert_eq!(*second, [1.0; 4]);
/// ```
///
/// A call takes one lock, which is its thread's own among 16 threads. A thread that has no free
/// slot left takes every lock, and up to 64 slots from another. On one thread, [`Pool`] is faster.
pub struct SharedPool<T> {
    shards: Arc<Shards>,
    capacity: usize,
    of: PhantomData<fn() -> T>,
}

struct Shards {
    all: [LockedShard; SHARDS],
    _memory: Arena<'static>,
}

// SAFETY: the lists are behind locks, and lead only into the arena, which is only ever dropped.
unsafe impl Send for Shards {}
// SAFETY: as above.
unsafe impl Sync for Shards {}

/// The lock spins, since one that sleeps costs twice as much, and is still in use just after it is
/// released. By then another thread may have freed the pool.
#[repr(align(128))]
struct LockedShard(SpinMutex<Shard>);

struct Shard {
    free: FreeList,
    count: usize,
    /// Whether the pool has been dropped. Each live value then has a count in the `Arc`.
    is_orphaned: bool,
}

impl<T> SharedPool<T> {
    const SLOT_BYTES: usize = Pool::<T>::SLOT_BYTES;

    /// A pool with so many slots, from the global allocator. It writes to each now, so that no
    /// frame has to wait for their pages.
    ///
    /// # Panics
    /// If there is no memory for them.
    #[track_caller]
    pub fn with_capacity(slots: usize) -> Self {
        Self::try_with_capacity(slots).expect("no memory for the pool's buffer")
    }

    /// As [`with_capacity`](Self::with_capacity), but returns an error.
    pub fn try_with_capacity(slots: usize) -> Result<Self, AllocError> {
        let memory = Pool::<T>::arena_for(slots)?;
        let mut uncut = iter::from_fn(|| memory.block(Pool::<T>::SLOT)).take(slots);
        let all = array::from_fn(|_| {
            let mut shard = Shard { free: FreeList::new(), count: 0, is_orphaned: false };
            for slot in uncut.by_ref().take(slots.div_ceil(SHARDS)) {
                // SAFETY: the slot is new, and the shards keep its arena.
                unsafe { shard.push(slot, Self::SLOT_BYTES) };
            }
            LockedShard(SpinMutex::new(shard))
        });
        let shards = Arc::new(Shards { all, _memory: memory });
        Ok(Self { shards, capacity: slots, of: PhantomData })
    }

    /// Moves a value into a slot, until the result is dropped.
    ///
    /// # Panics
    /// If every slot is taken.
    #[inline]
    #[track_caller]
    pub fn alloc(&self, value: T) -> SharedPooled<T> {
        self.try_alloc(value).expect("the pool is full; give it more slots, or use `try_alloc`")
    }

    /// As [`alloc`](Self::alloc), but returns an error.
    #[inline]
    pub fn try_alloc(&self, value: T) -> Result<SharedPooled<T>, AllocError> {
        let own = self.shards.all[own_shard()].lock().pop(Self::SLOT_BYTES);
        let slot = own.or_else(|| self.shards.steal(Self::SLOT_BYTES)).ok_or(AllocError)?.cast();
        // SAFETY: the slot was free, and suits a `T`.
        unsafe { slot.write(value) };
        Ok(SharedPooled { slot, shards: Arc::as_ptr(&self.shards), owns: PhantomData })
    }

    /// How many slots it has.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many of them are free. It takes every lock.
    pub fn available(&self) -> usize {
        self.shards.lock_all().iter().map(|shard| shard.count).sum()
    }
}

impl<T> Drop for SharedPool<T> {
    /// Only now do the values count as owners, which spares every call a write that threads share.
    fn drop(&mut self) {
        let mut shards = self.shards.lock_all();
        let available: usize = shards.iter().map(|shard| shard.count).sum();
        (available..self.capacity).for_each(|_| core::mem::forget(Arc::clone(&self.shards)));
        shards.iter_mut().for_each(|shard| shard.is_orphaned = true);
    }
}

impl<T> fmt::Debug for SharedPool<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedPool")
            .field("capacity", &self.capacity)
            .field("available", &self.available())
            .finish()
    }
}

impl Shards {
    /// Always in the same order, and with no lock held, so it cannot deadlock.
    fn lock_all(&self) -> [SpinMutexGuard<'_, Shard>; SHARDS] {
        self.all.each_ref().map(LockedShard::lock)
    }

    /// Refills this thread's shard from the fullest. It fails only if no slot at all is free.
    #[cold]
    fn steal(&self, slot_bytes: usize) -> Option<NonNull<u8>> {
        let (mut shards, own) = (self.lock_all(), own_shard());
        let fullest = (0..SHARDS).max_by_key(|&index| shards[index].count)?;
        for _ in 0..shards[fullest].count.div_ceil(2).min(BATCH) {
            let slot = shards[fullest].pop(slot_bytes)?;
            // SAFETY: the slot is free, and stays in the same pool.
            unsafe { shards[own].push(slot, slot_bytes) };
        }
        shards[own].pop(slot_bytes)
    }
}

impl LockedShard {
    #[inline]
    fn lock(&self) -> SpinMutexGuard<'_, Shard> {
        self.0.try_lock().unwrap_or_else(|| self.wait())
    }

    /// Yields, in case the holder is waiting for this core.
    #[cold]
    fn wait(&self) -> SpinMutexGuard<'_, Shard> {
        loop {
            std::thread::yield_now();
            if let Some(shard) = self.0.try_lock() {
                return shard;
            }
        }
    }
}

impl Shard {
    #[inline]
    fn pop(&mut self, slot_bytes: usize) -> Option<NonNull<u8>> {
        self.free.pop(slot_bytes).inspect(|_| self.count -= 1)
    }

    /// # Safety
    /// The slot must be an unused one of this pool's, by the pointer that its arena gave.
    #[inline]
    unsafe fn push(&mut self, slot: NonNull<u8>, slot_bytes: usize) {
        // SAFETY: a slot suits a link, and lives as long as the shards.
        unsafe { self.free.push(slot, slot_bytes) };
        self.count += 1;
    }
}

/// Threads get their shards in turn.
#[inline]
fn own_shard() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    std::thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| number % SHARDS)
}

/// Owns a value in a [`SharedPool`], and frees its slot when dropped. It may outlive the pool.
pub struct SharedPooled<T> {
    slot: NonNull<T>,
    shards: *const Shards,
    owns: PhantomData<T>,
}

// SAFETY: it owns its value as a `Box` does, and any thread may use the shards.
unsafe impl<T: Send> Send for SharedPooled<T> {}
// SAFETY: a shared one gives only a `&T`.
unsafe impl<T: Sync> Sync for SharedPooled<T> {}

impl<T> Deref for SharedPooled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the slot holds a value, which this owns.
        unsafe { self.slot.as_ref() }
    }
}

impl<T> DerefMut for SharedPooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the slot holds a value, which this owns.
        unsafe { self.slot.as_mut() }
    }
}

impl<T> Drop for SharedPooled<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the slot holds a value. It is dropped last, so it may panic, or use the pool.
        let _value = unsafe { self.slot.read() };
        // SAFETY: the shards live until every slot has come back.
        let mut shard = unsafe { &(*self.shards).all[own_shard()] }.lock();
        // SAFETY: the slot is this pool's, and is now empty.
        unsafe { shard.push(self.slot.cast(), SharedPool::<T>::SLOT_BYTES) };
        if shard.is_orphaned {
            drop(shard);
            // SAFETY: the pool left a count for this value, whose slot was out at the time.
            unsafe { Arc::decrement_strong_count(self.shards) };
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for SharedPooled<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
