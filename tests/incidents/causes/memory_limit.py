"""300 MB of working set in a 48 MB cgroup."""

from stage import Cgroup, Disk


def stage(on):
    index = Disk(on).path / "index.db"
    on.run("dd", "if=/dev/zero", f"of={index}", "bs=1M", "count=300", "oflag=direct")
    small = Cgroup(on, "memory")
    small.limit_memory("48M")
    search = on.python("search", f"""
        import mmap, random
        index = mmap.mmap(os.open("{index}", os.O_RDONLY), 0, prot=mmap.PROT_READ)
        ready()
        while True:
            index[random.randrange(len(index))]""", small.enter)
    return search.pid, "memory", "index.db", f"memory limit of cgroup {small.name} .48 MiB. evicts"
