"""An executor's workers and a queue's, which share 400 empty tasks a second until it is killed."""

import itertools
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

WORKERS = 25
tasks: queue.Queue[int] = queue.Queue()


def work() -> None:
    while True:
        tasks.get()


executor = ThreadPoolExecutor(WORKERS)
# An executor starts a thread only when all that it has are busy.
all_started = threading.Barrier(WORKERS)
for _ in range(WORKERS):
    executor.submit(all_started.wait)
    threading.Thread(target=work).start()
for task in itertools.count():
    if task % 2:
        executor.submit(int)
    else:
        tasks.put(task)
    time.sleep(0.0025)
    if task == 100:
        print("ready", flush=True)
