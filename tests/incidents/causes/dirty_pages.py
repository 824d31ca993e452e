"""A writer held at the dirty-page limit of its disk."""

from pathlib import Path

from stage import Disk


def stage(on):
    disk = Disk(on)
    for name, value in (("strict_limit", 1), ("max_bytes", 1 << 20)):
        setting = Path(f"/sys/class/bdi/{disk.number}/{name}")
        restored = setting.with_name("max_ratio") if name == "max_bytes" else setting
        on.release.callback(restored.write_text, restored.read_text())
        setting.write_text(str(value))
    writer = on.python("exporter", f"""
        dump = os.open("{disk.path}/dump", os.O_WRONLY | os.O_CREAT)
        ready()
        while True:
            for block in range(200):
                os.pwrite(dump, bytes(1 << 20), block << 20)""")
    return writer.pid, "writeback", f"dirtying pages faster than they are written to {disk.name}"
