// A Node program with one of several troubles. Usage: shop.js MODE [ARGUMENT]
// It prints one line once the trouble has begun: "ready", or with `stacks`, V8's own.
'use strict';
const { execSync } = require('child_process');
const crypto = require('crypto');
const fs = require('fs');
const http = require('http');
const path = require('path');
const v8 = require('v8');
const vm = require('vm');

function ready(line = 'ready') {
  fs.writeSync(1, line + '\n');
}

function repeat(handler) {
  handler();
  setTimeout(repeat, 50, handler);
}

function renderPdf() {
  return execSync('sleep 0.15').length;
}

function hashPassword(rounds) {
  return crypto.pbkdf2Sync('secret', 'salt', rounds, 64, 'sha512').length;
}

const cell = new Int32Array(new SharedArrayBuffer(4));

function block(isFinal) {
  if (!isFinal)
    return 1;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.filter(site => site.getFileName()).map(site =>
    [site.getFunctionName(), path.basename(site.getFileName()), site.getLineNumber()]);
  ready(JSON.stringify({ main: new Error().stack })); Atomics.wait(cell, 0, 0);
}

function inlined(isFinal) {
  return 1 + block(isFinal);
}

function optimised(isFinal) {
  let sum = 0;
  for (let i = 0; i < 2; i++)
    sum += inlined(isFinal);
  return sum;
}

function baseline(isFinal) {
  const größe = [70000, 2].map(each => each + 300);
  return größe.length +
    optimised(isFinal);
}

class Cart {
  total(depth, isFinal) {
    if (depth)
      return this.total(depth - 1, isFinal) + 1;
    return [1].map(() => baseline(isFinal))[0];
  }
}

const modes = {
  blocked_loop() {
    setTimeout(repeat, 0, renderPdf);
    ready();
  },

  busy_loop() {
    const before = process.cpuUsage();
    hashPassword(50000);
    const rounds = Math.round(50000 * 150000 / process.cpuUsage(before).user);
    setTimeout(repeat, 0, () => hashPassword(rounds));
    ready();
  },

  // A server sets a timer for each request, and so updates its loop's time within a turn.
  batched_loop() {
    const sortBatch = () => {
      for (const end = performance.now() + 15; performance.now() < end;)
        Array.from({ length: 1000 }, Math.random).sort();
    };
    setTimeout(repeat, 0, () => {
      for (let i = 0; i < 10; i++) {
        clearTimeout(setTimeout(() => {}, 1000));
        sortBatch();
      }
    });
    ready();
  },

  healthy(port) {
    http.createServer(async (request, reply) => {
      const { size } = await fs.promises.stat(__filename);
      reply.end(JSON.stringify({ url: request.url, size, id: crypto.randomUUID() }));
    }).listen(port, '127.0.0.1', () => ready());
  },

  // Its frames are interpreted, baseline, optimised and inlined.
  stacks() {
    v8.setFlagsFromString('--allow-natives-syntax');
    const ask = (what, target) => new Function('f', `%${what}(f)`)(target);
    ask('NeverOptimizeFunction', block);
    ask('PrepareFunctionForOptimization', inlined);
    ask('PrepareFunctionForOptimization', optimised);
    baseline(false);
    ask('OptimizeFunctionOnNextCall', optimised);
    baseline(false);
    ask('CompileBaseline', baseline);
    setTimeout(function onTimer() { new Cart().total(5, true); });
  },

  // Runs functions that are soon collected. Each outer_N calls only inner_N.
  churn() {
    v8.setFlagsFromString('--expose-gc');
    v8.setFlagsFromString('--stress-compaction');
    const collect = vm.runInNewContext('gc');
    let number = 0;
    ready();
    (function next() {
      number++;
      vm.runInThisContext(`(function outer_${number}() {
        function inner_${number}(n) { let s = 0; for (let i = 0; i < n; i++) s += [i][0] % 7; return s; }
        for (let i = 0; i < 300; i++) inner_${number}(2000);
      })()`);
      if (number % 20 === 0)
        collect();
      setImmediate(next);
    })();
  },
};

modes[process.argv[2]](...process.argv.slice(3));
