"""RocksDB's writers, held back until compaction catches up."""


def stage(on):
    bench = on.start("db_bench", "--db=rocks", "--benchmarks=fillrandom", "--num=100000000",
                     "--disable_wal", "--write_buffer_size=262144",
                     "--rate_limiter_bytes_per_sec=1000000", "--compression_type=none")
    return bench.pid, "disk", "a write stall"
