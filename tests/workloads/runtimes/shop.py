"""A Python program with one of several troubles. Usage: shop.py MODE [ARGUMENT]

It prints one line once the trouble has begun: "ready", or with `stacks`, faulthandler's own.
"""

import asyncio
import faulthandler
import gc
import http.server
import json
import os
import queue
import re
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

token_lock = threading.Lock()


def start(name, function, *arguments):
    thread = threading.Thread(target=function, name=name, args=arguments, daemon=True)
    thread.start()
    return thread


def repeat(function, pause, *arguments):
    while True:
        function(*arguments)
        time.sleep(pause)


def ready(line="ready"):
    print(line, flush=True)


def score_document():
    total = 0
    for word in range(2_000_000):
        total += word * word % 7
    return total


def serve_request():
    return sum(range(200))


def gil():
    start("indexer", repeat, score_document, 0)
    for number in range(4):
        start(f"server-{number}", repeat, serve_request, 0.002)
    ready()


def fetch(port, path=""):
    urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}").read()


def refresh_token(port):
    with token_lock:
        fetch(port, "token")


def get_user():
    with token_lock:
        return "user"


def lock(port):
    start("refresher", repeat, refresh_token, 0.05, port)
    for number in range(4):
        start(f"server-{number}", repeat, get_user, 0.01)
    ready()


def synchronized(function):
    def inner(*arguments):
        with token_lock:
            function(*arguments)
    return inner


def check_out():
    synchronized(serve_request)()


def decorated():
    start("rotator", repeat, synchronized(time.sleep), 0.01, 0.2)
    for number in range(4):
        start(f"server-{number}", repeat, check_out, 0.01)
    ready()


def take_jobs(lock, jobs):
    """Its variable `jobs` has the same number as the name `acquire`."""
    while True:
        jobs.get()
        lock.acquire()
        lock.release()


def acquire():
    """One thread awaits a job, and another a lock, in the same code."""
    jobs, job_lock = queue.SimpleQueue(), threading.Lock()
    for _ in range(1000):
        jobs.put(None)
    start("taker", take_jobs, job_lock, jobs)
    while not jobs.empty():
        time.sleep(0.01)
    jobs = queue.SimpleQueue()
    jobs.put(None)
    token_lock.acquire()
    start("locker", take_jobs, token_lock, jobs)
    time.sleep(0.1)
    ready('{}')


def transfer(source, target, both_have_one):
    with source:
        both_have_one.wait()
        for _ in range(1):
            with target:
                pass


def deadlock():
    first, second, both_have_one = threading.Lock(), threading.RLock(), threading.Barrier(2)
    start("pay-1", transfer, first, second, both_have_one)
    start("pay-2", transfer, second, first, both_have_one)
    ready()


async def charge_card():
    time.sleep(0.15)


async def rank_offers():
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        sorted(range(500), reverse=True)


async def run_loop(handler):
    ready()
    while True:
        await handler()
        await asyncio.sleep(0.05)


def blocked_loop():
    asyncio.run(run_loop(charge_card))


def busy_loop():
    asyncio.run(run_loop(rank_offers))


class Page(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    pool = ThreadPoolExecutor(4)
    log = queue.Queue()

    def do_GET(self):
        with token_lock:
            self.log.put(self.path)
        body = self.pool.submit(json.dumps, {"path": self.path}).result().encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class OwnPage(Page):
    def do_GET(self):
        if self.path == "/token":
            time.sleep(0.25)
        else:
            get_user()
        self.send_response(204)
        self.end_headers()


def own_clients():
    """It is its own client, and its own slow server of tokens."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), OwnPage)
    start("listener", server.serve_forever)
    start("refresher", repeat, refresh_token, 0.1, server.server_port)
    for number in range(4):
        start(f"client-{number}", repeat, fetch, 0.05, server.server_port)
    ready()


def healthy(port):
    start("logger", repeat, Page.log.get, 0)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Page)
    ready()
    server.serve_forever()


class Größe:
    @staticmethod
    def measure(function):
        function()


def generate(function):
    yield [function() for _ in range(1)]


def descend(depth, function):
    if depth:
        return descend(depth - 1, function)
    return sorted([1], key=lambda _: next(generate(lambda: Größe.measure(function))))


def stacks():
    token_lock.acquire()
    waits = {"sleeper": lambda: time.sleep(1000), "locker": get_user, "taker": queue.Queue().get,
             "looper": lambda: asyncio.run(asyncio.sleep(1000))}
    threads = [start(name, descend, 30, function) for name, function in waits.items()]

    def dump():
        with tempfile.TemporaryFile("w+") as file:
            faulthandler.dump_traceback(file)
            file.seek(0)
            return file.read()

    def frames_of(thread, text):
        part = text.split(f"{thread.ident:x}")[1].split("\n\n")[0]
        return [[name, os.path.basename(file), int(line)]
                for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', part)]

    last = None
    while last != (now := {each.name: frames_of(each, dump()) for each in threads}):
        last = now
        time.sleep(0.1)
    ready(json.dumps(last))


def churn():
    """Runs functions that are freed at once. Each outer_N calls only inner_N."""
    ready()
    for number in range(sys.maxsize):
        names = {}
        exec(f"def inner_{number}():\n sum(range(20000))\n"
             f"def outer_{number}():\n inner_{number}()\nouter_{number}()", names)
        if number % 50 == 0:
            gc.collect()
        if number % 500 == 499 and not os.fork():
            os.execv("/bin/true", ["true"])


globals()[sys.argv[1]](*sys.argv[2:])
threading.Event().wait()
