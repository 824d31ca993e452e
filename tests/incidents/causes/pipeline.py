"""A pipeline with one slow stage."""


def stage(on):
    shell = on.start("sh", "-c", "cat /dev/urandom | base64 | xz -T1 | sha256sum")
    return (shell.pid, "peer", r"via pipe:\S+ (to|from) xz \(pid \d+\), which is on a CPU",
            "held up (?=.*cat)(?=.*base64)(?=.*sha256sum)")
