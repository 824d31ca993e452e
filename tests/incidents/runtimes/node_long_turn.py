"""pbkdf2Sync() in a timer."""


def stage(on):
    program = on.shop("javascript", "busy_loop")
    return (program.pid, "loop",
            r"^The event loop .* runs ~\d\d\d?(\.\d)? ms at a time in hashPassword")
