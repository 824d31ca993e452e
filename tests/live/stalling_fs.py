"""A read-only FUSE server that mirrors a directory, and can be told to leave requests unanswered.

It runs as a process of its own in a private mount namespace, so the mount goes when it does.
"""

import contextlib
import ctypes
import errno
import os
import select
import signal
import struct
import subprocess
import sys
from pathlib import Path

OPCODES = {1: "lookup", 2: "forget", 3: "getattr", 14: "open", 15: "read", 17: "statfs",
           18: "release", 25: "flush", 26: "init", 36: "interrupt", 42: "batch_forget"}
UNANSWERED = ("forget", "batch_forget", "interrupt")
IN_HEADER = struct.Struct("IIQQIIII")
KEEP_CACHE = 2


class Server:
    def __init__(self, source, mount_point):
        self.device = os.open("/dev/fuse", os.O_RDWR)
        self.nodes = [None, Path(source)]
        self.kinds, self.pattern, self.held = [], "*", []
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0,allow_other"
        assert not ctypes.CDLL(None).mount(b"stalling", mount_point.encode(), b"fuse", 0,
                                           options.encode())

    def attributes(self, node):
        status = self.nodes[node].stat()
        times = [divmod(time, 10**9) for time in (0, status.st_mtime_ns, status.st_ctime_ns)]
        return struct.pack("6Q10I", node, status.st_size, status.st_blocks,
                           *(time[0] for time in times), *(time[1] for time in times),
                           status.st_mode, 1, 0, 0, 0, 4096, 0)

    def answer(self, kind, node, path, body):
        """Names and attributes are valid for no time, so the kernel asks for them at each use."""
        if kind == "init":
            return struct.pack("4I2H2I", 7, 31, 0, 0, 0, 0, 4096, 1).ljust(64, b"\0")
        if kind == "lookup":
            if path not in self.nodes:
                self.nodes.append(path)
            found = self.nodes.index(path)
            return struct.pack("4Q2I", found, 0, 0, 0, 0, 0) + self.attributes(found)
        if kind == "getattr":
            return bytes(16) + self.attributes(node)
        if kind == "open":
            return struct.pack("Q2I", 0, KEEP_CACHE, 0)
        if kind == "read":
            _, offset, size = struct.unpack_from("QQI", body)
            with path.open("rb") as file:
                return os.pread(file.fileno(), size, offset)
        if kind in ("flush", "release"):
            return b""
        raise OSError(errno.ENOSYS, kind)

    def serve(self, request):
        _, opcode, unique, node, *_ = IN_HEADER.unpack_from(request)
        kind, body = OPCODES.get(opcode), request[IN_HEADER.size:]
        if kind in UNANSWERED:
            return
        path = self.nodes[node]
        if kind == "lookup":
            path /= body.rstrip(b"\0").decode()
        if kind in self.kinds and path.match(self.pattern):
            self.held.append(request)
            return
        try:
            error, reply = 0, self.answer(kind, node, path, body)
        except OSError as failure:
            error, reply = -failure.errno, b""
        with contextlib.suppress(FileNotFoundError):  # its sender has been killed
            os.write(self.device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)

    def run(self):
        """A line of input is a pattern of names and the requests to hold for them."""
        print("ready", flush=True)
        while True:
            if self.device in select.select([sys.stdin, self.device], [], [])[0]:
                self.serve(os.read(self.device, 1 << 20))
                continue
            line = sys.stdin.readline()
            if not line:
                return
            self.pattern, *self.kinds = line.split()
            held, self.held = self.held, []
            for request in held:
                self.serve(request)
            print(len(self.held), flush=True)


class Mount:
    """Files are put in `source`, and appear at `path` to commands that start with `enter`."""

    def __init__(self, server, source, path):
        self.server, self.source, self.path = server, source, path
        self.enter = ["nsenter", "--mount", "--target", server.pid]

    def hold(self, *kinds, pattern="*"):
        """A request that has been read cannot be interrupted. Returns how many are held."""
        print(pattern, *kinds, file=self.server.stdin, flush=True)
        return int(self.server.stdout.readline())

    def stall(self, how, pattern="*"):
        if how == "stopped":
            self.server.send_signal(signal.SIGSTOP)
            os.waitpid(self.server.pid, os.WUNTRACED)
        else:
            self.hold(how, pattern=pattern)

    def resume(self):
        self.server.send_signal(signal.SIGCONT)
        self.hold()


@contextlib.contextmanager
def mounted(directory):
    source, path = directory / "source", directory / "mount"
    source.mkdir()
    path.mkdir()
    with subprocess.Popen(["unshare", "--mount", sys.executable, "-B", __file__, source, path],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            yield Mount(server, source, path)
        finally:
            server.kill()


if __name__ == "__main__":
    Server(*sys.argv[1:]).run()
