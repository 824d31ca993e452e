"""A mutex that is held for 300 ms in each period, while four threads want it."""

from harness import workload


def stage(on, period, log):
    shop = on.start(*workload("janitor", int(period * 1000), 300, "run", 100), stdout=log)
    return (shop.pid, "lock",
            r"4 threads of janitor waited ~?(2[5-9]|3[0-5])\d ms for cache_lock, held by janitor "
            r"\(tid \d+\), which .*(ran|running) in rehash_table")
