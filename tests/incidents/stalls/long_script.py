"""Four clients of Redis, while another runs a script for 300 ms in each period."""

from servers import redis


def stage(on, period, log):
    server = redis(on)
    on.python("cron", f"""
        # From Redis 7.2 on, a script sees no time pass. So the server ends it, at its limit.
        redis, killer = (socket.create_connection(("127.0.0.1", 6379)) for _ in range(2))
        redis.sendall(b"CONFIG SET lua-time-limit 300\\r\\n")
        redis.recv(100)
        ready()
        time.sleep({period} / 2)
        while True:
            with open({log.name!r}, "a") as log:
                print('{{"wall_ns": %d}}' % time.time_ns(), file=log)
            redis.sendall(b'EVAL "while true do end" 0\\r\\n')
            time.sleep(0.1)
            killer.sendall(b"SCRIPT KILL\\r\\n")
            killer.recv(1000)
            redis.recv(1000)
            time.sleep({period} - 0.3)""")
    client = on.clients(6379, b"GET visits\r\n", count=4, pause=0.0005, name="webapp")
    return (client.pid, "peer",
            r"4 threads of webapp waited ~?(2[5-9]|3[0-5])\d ms for a reply via 127.0.0.1:6379 "
            rf"from redis-server \(pid {server.pid}\).*; they usually wait [\d.]+ us")
