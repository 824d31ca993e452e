"""A relay that forks for each connection, and never reaps, in front of a busy server."""


def stage(on):
    backend = on.python("pricing", """
        listener = socket.create_server(("127.0.0.1", 9000))
        ready()
        while True:
            with listener.accept()[0] as client:
                end = time.monotonic() + 0.04
                while time.monotonic() < end:
                    pass
                client.send(client.recv(1))""")
    relay = on.python("relay", """
        listener = socket.create_server(("127.0.0.1", 8000))
        ready()
        while True:
            with listener.accept()[0] as client:
                if not os.fork():
                    listener.close()
                    server = socket.create_connection(("127.0.0.1", 9000))
                    server.send(client.recv(1))
                    client.send(server.recv(1))
                    os._exit(0)""")
    shop = on.python("shop", """
        ready()
        while True:
            with socket.create_connection(("127.0.0.1", 8000)) as server:
                server.send(b"?")
                server.recv(1)""")
    return (shop.pid, "peer", rf"from relay \(pid {relay.pid}\)",
            rf"from pricing \(pid {backend.pid}\), which is on a CPU")
