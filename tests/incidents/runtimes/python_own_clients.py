"""The same Lock, where the clients that it holds up are threads of the same process."""


def stage(on):
    program = on.shop("python", "own_clients")
    return (program.pid, "lock", r"for a lock in get_user, held by refresher",
            r"in fetch under refresh_token")
