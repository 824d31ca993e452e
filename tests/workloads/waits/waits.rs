//! The waits of Rust's standard library and of parking_lot. See stage.h.
#![allow(unknown_lints, static_mut_refs)]

use std::ffi::CString;
use std::os::raw::{c_char, c_int, c_long};
use std::sync::{mpsc, Barrier, Condvar, Mutex, Once, RwLock};

#[repr(C)]
struct Kind {
    name: *const c_char,
    reason: *const c_char,
    wait: unsafe extern "C" fn(c_long),
    lead: unsafe extern "C" fn(),
    run: Option<unsafe extern "C" fn()>,
}

extern "C" {
    fn stage_set_up(count: c_int, words: *const *const c_char) -> c_long;
    fn stage_play(kinds: *const Kind, count: c_long);
    fn stage_hold();
    fn stage_round() -> c_long;
}

/// After a call, keeps it from becoming a jump.
#[inline(always)]
unsafe fn keep_frame() {
    std::arch::asm!("");
}

// Each `static mut` changes only while no waiter can use it.
static mut WAITERS: c_long = 0;

static MUTEX: Mutex<u64> = Mutex::new(0);

unsafe extern "C" fn mutex_wait(_: c_long) {
    drop(MUTEX.lock().unwrap());
    keep_frame();
}

unsafe extern "C" fn mutex_lead() {
    let guard = MUTEX.lock().unwrap();
    stage_hold();
    drop(guard);
    keep_frame();
}

static OTHER: Mutex<u64> = Mutex::new(0);

unsafe extern "C" fn other_wait(_: c_long) {
    drop(OTHER.lock().unwrap());
    keep_frame();
}

unsafe extern "C" fn other_lead() {
    let guard = OTHER.lock().unwrap();
    stage_hold();
    drop(guard);
    keep_frame();
}

static READER: RwLock<u64> = RwLock::new(0);

unsafe extern "C" fn reader_wait(_: c_long) {
    drop(READER.read().unwrap());
    keep_frame();
}

unsafe extern "C" fn reader_lead() {
    let guard = READER.write().unwrap();
    stage_hold();
    drop(guard);
    keep_frame();
}

static WRITER: RwLock<u64> = RwLock::new(0);

unsafe extern "C" fn writer_wait(_: c_long) {
    drop(WRITER.write().unwrap());
    keep_frame();
}

unsafe extern "C" fn writer_lead() {
    let guard = WRITER.write().unwrap();
    stage_hold();
    drop(guard);
    keep_frame();
}

static mut ONCE: Once = Once::new();

unsafe extern "C" fn once_wait(_: c_long) {
    ONCE.call_once(|| unreachable!());
    keep_frame();
}

unsafe extern "C" fn once_lead() {
    ONCE = Once::new();
    ONCE.call_once(|| stage_hold());
    keep_frame();
}

#[cfg(has_once_lock)]
static mut ONCE_LOCK: std::sync::OnceLock<()> = std::sync::OnceLock::new();

#[cfg(has_once_lock)]
unsafe extern "C" fn once_lock_wait(_: c_long) {
    ONCE_LOCK.get_or_init(|| unreachable!());
    keep_frame();
}

#[cfg(has_once_lock)]
unsafe extern "C" fn once_lock_lead() {
    ONCE_LOCK.take();
    ONCE_LOCK.get_or_init(|| stage_hold());
    keep_frame();
}

static NEWS: (Mutex<c_long>, Condvar) = (Mutex::new(0), Condvar::new());

unsafe extern "C" fn condvar_wait(_: c_long) {
    let guard = NEWS.0.lock().unwrap();
    drop(NEWS.1.wait_while(guard, |round| *round < stage_round()));
    keep_frame();
}

unsafe extern "C" fn condvar_lead() {
    stage_hold();
    *NEWS.0.lock().unwrap() += 1;
    NEWS.1.notify_all();
    keep_frame();
}

static JOBS: (Mutex<c_long>, Condvar) = (Mutex::new(0), Condvar::new());

unsafe extern "C" fn pool_wait(_: c_long) {
    let guard = JOBS.0.lock().unwrap();
    *JOBS.1.wait_while(guard, |jobs| *jobs == 0).unwrap() -= 1;
    keep_frame();
}

unsafe extern "C" fn pool_lead() {
    stage_hold();
    for _ in 0..WAITERS {
        *JOBS.0.lock().unwrap() += 1;
        JOBS.1.notify_one();
    }
    keep_frame();
}

static mut BARRIER: Option<Barrier> = None;

unsafe extern "C" fn barrier_wait(_: c_long) {
    BARRIER.as_ref().unwrap().wait();
    keep_frame();
}

unsafe extern "C" fn barrier_lead() {
    stage_hold();
    BARRIER.as_ref().unwrap().wait();
    keep_frame();
}

static mut CHANNELS: Vec<(mpsc::Sender<()>, mpsc::Receiver<()>)> = Vec::new();

unsafe extern "C" fn channel_wait(waiter: c_long) {
    CHANNELS[waiter as usize].1.recv().unwrap();
    keep_frame();
}

unsafe extern "C" fn channel_lead() {
    stage_hold();
    for (sender, _) in &CHANNELS {
        sender.send(()).unwrap();
    }
    keep_frame();
}

static LOT_MUTEX: parking_lot::Mutex<u64> = parking_lot::const_mutex(0);

unsafe extern "C" fn lot_mutex_wait(_: c_long) {
    drop(LOT_MUTEX.lock());
    keep_frame();
}

unsafe extern "C" fn lot_mutex_lead() {
    let guard = LOT_MUTEX.lock();
    stage_hold();
    drop(guard);
    keep_frame();
}

static LOT_READER: parking_lot::RwLock<u64> = parking_lot::const_rwlock(0);

unsafe extern "C" fn lot_reader_wait(_: c_long) {
    drop(LOT_READER.read());
    keep_frame();
}

unsafe extern "C" fn lot_reader_lead() {
    let guard = LOT_READER.write();
    stage_hold();
    drop(guard);
    keep_frame();
}

static LOT_WRITER: parking_lot::RwLock<u64> = parking_lot::const_rwlock(0);

unsafe extern "C" fn lot_writer_wait(_: c_long) {
    drop(LOT_WRITER.write());
    keep_frame();
}

unsafe extern "C" fn lot_writer_lead() {
    let guard = LOT_WRITER.write();
    stage_hold();
    drop(guard);
    keep_frame();
}

static LOT_NEWS: (parking_lot::Mutex<c_long>, parking_lot::Condvar) =
    (parking_lot::const_mutex(0), parking_lot::Condvar::new());

unsafe extern "C" fn lot_condvar_wait(_: c_long) {
    let mut round = LOT_NEWS.0.lock();
    while *round < stage_round() {
        LOT_NEWS.1.wait(&mut round);
    }
    drop(round);
    keep_frame();
}

unsafe extern "C" fn lot_condvar_lead() {
    stage_hold();
    *LOT_NEWS.0.lock() += 1;
    LOT_NEWS.1.notify_all();
    keep_frame();
}

fn c_string(text: &str) -> *const c_char {
    CString::new(text).unwrap().into_raw()
}

fn kind(
    name: &str,
    reason: &str,
    wait: unsafe extern "C" fn(c_long),
    lead: unsafe extern "C" fn(),
) -> Kind {
    Kind { name: c_string(name), reason: c_string(reason), wait, lead, run: None }
}

fn main() {
    let words: Vec<_> = std::env::args().map(|word| c_string(&word)).collect();
    let kinds = [
        kind("mutex", "lock", mutex_wait, mutex_lead),
        kind("other", "lock", other_wait, other_lead),
        kind("reader", "lock", reader_wait, reader_lead),
        kind("writer", "lock", writer_wait, writer_lead),
        kind("once", "lock", once_wait, once_lead),
        #[cfg(has_once_lock)]
        kind("once_lock", "lock", once_lock_wait, once_lock_lead),
        kind("lot_mutex", "lock", lot_mutex_wait, lot_mutex_lead),
        kind("lot_reader", "lock", lot_reader_wait, lot_reader_lead),
        kind("lot_writer", "lock", lot_writer_wait, lot_writer_lead),
        kind("condvar", "parked", condvar_wait, condvar_lead),
        kind("pool", "parked", pool_wait, pool_lead),
        kind("barrier", "parked", barrier_wait, barrier_lead),
        kind("channel", "parked", channel_wait, channel_lead),
        kind("lot_condvar", "parked", lot_condvar_wait, lot_condvar_lead),
    ];

    unsafe {
        WAITERS = stage_set_up(words.len() as c_int, words.as_ptr());
        BARRIER = Some(Barrier::new(WAITERS as usize + 1));
        CHANNELS = (0..WAITERS).map(|_| mpsc::channel()).collect();
        stage_play(kinds.as_ptr(), kinds.len() as c_long);
    }
}
