"""RocksDB, written to at a steady rate."""


def stage(on, rate):
    return on.start("db_bench", "--db=rocks", "--benchmarks=fillrandom", "--num=100000000",
                    f"--benchmark_write_rate_limit={rate * 2000}", "--compression_type=none").pid
