"""Eight threads that map and unmap large buffers."""


def stage(on):
    program = on.shop("c++", "mmap")
    return (program.pid, "lock",
            r"mmap_lock of pid \d+.* in decode_image")
