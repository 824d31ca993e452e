"""execSync() in a timer."""


def stage(on):
    program = on.shop("javascript", "blocked_loop")
    return (program.pid, "loop",
            r"^The event loop .* is blocked ~?[67]\d% of the time in renderPdf, "
            r"which calls execSync")
