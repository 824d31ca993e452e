"""Four clients of Redis, while another runs a script for 300 ms in each period."""

from servers import redis


def stage(on, period, log):
    server = redis(on)
    on.python("cron", f"""
        script = ("local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end "
                  "local finish = now() + 0.3 while now() < finish do end")
        redis = socket.create_connection(("127.0.0.1", 6379))
        ready()
        time.sleep({period} / 2)
        while True:
            with open({log.name!r}, "a") as log:
                print('{{"wall_ns": %d}}' % time.time_ns(), file=log)
            redis.sendall(b'EVAL "%s" 0\\r\\n' % script.encode())
            redis.recv(100)
            time.sleep({period} - 0.3)""")
    client = on.clients(6379, b"GET visits\r\n", count=4, pause=0.0005, name="webapp")
    return (client.pid, "peer",
            r"4 threads of webapp waited ~?(2[5-9]|3[0-5])\d ms for a reply via 127.0.0.1:6379 "
            rf"from redis-server \(pid {server.pid}\).*; they usually wait [\d.]+ us")
