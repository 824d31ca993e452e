//! tallies MILLISECONDS: two threads count on neighbouring atomics.
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread, time::Duration};

#[repr(C, align(64))]
struct Tallies {
    hits: AtomicU64,
    misses: AtomicU64,
}

static TALLIES: Tallies = Tallies { hits: AtomicU64::new(0), misses: AtomicU64::new(0) };

extern "C" {
    fn sched_setaffinity(tid: i32, size: usize, cpus: *const u64) -> i32;
}

fn stay_on(cpu: u32) {
    unsafe { sched_setaffinity(0, 8, &(1 << cpu)) };
}

fn main() {
    thread::spawn(|| {
        stay_on(0);
        loop {
            TALLIES.hits.fetch_add(1, Ordering::Relaxed); // hits
        }
    });
    thread::spawn(|| {
        stay_on(1);
        loop {
            TALLIES.misses.fetch_add(1, Ordering::Relaxed); // misses
        }
    });
    thread::sleep(Duration::from_millis(env::args().nth(1).unwrap().parse().unwrap()));
}
