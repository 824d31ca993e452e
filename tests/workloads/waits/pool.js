// libuv's pool and four workers, which share a few hundred tasks a second until it is killed.
const fs = require("fs");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

const WORKERS = 4;

function lead() {
  const events = new Int32Array(new SharedArrayBuffer(4));
  const workers = [];
  let started = 0;

  for (let i = 0; i < WORKERS; i++) {
    const worker = new Worker(__filename, { workerData: i % 2 ? events : null });
    worker.once("message", () => {
      if (++started === WORKERS) console.log("ready");
    });
    if (i % 2 === 0) workers.push(worker);
  }
  setInterval(() => {
    fs.stat(__filename, () => {});
    workers[Atomics.add(events, 0, 1) % workers.length].postMessage("task");
    Atomics.notify(events, 0, 1);
  }, 5);
}

// Half wait for a message, and half in Atomics.wait.
function work(events) {
  parentPort.postMessage("started");
  parentPort.on("message", () => {});
  while (events) Atomics.wait(events, 0, Atomics.load(events, 0));
}

if (isMainThread) lead();
else work(workerData);
