"""The example unit's command, through node_exporter, to Prometheus."""

import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from harness import PXTOP, SOURCE, needs_root, running, wait_until, workload
from peers import promtool_check, unpacked

pytestmark = needs_root


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def ask(address, query):
    url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": query})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]
    except urllib.error.URLError:
        return []


def test_a_lock_s_wait_reaches_prometheus_and_no_reader_sees_half_a_file(tmp_path):
    unit = (SOURCE / "data" / "pxtop-metrics.service").read_text()
    options = re.search(r"^ExecStart=pxtop (.*) -o ", unit, re.M)[1].split()
    exporter, server, path = free_address(), free_address(), tmp_path / "pxtop.prom"
    (tmp_path / "config").write_text(json.dumps({"scrape_configs": [{
        "job_name": "node", "scrape_interval": "200ms",
        "static_configs": [{"targets": [exporter]}]}]}))
    quiet = {"stderr": subprocess.DEVNULL}
    with (running([unpacked("prometheus", "prometheus"), f"--config.file={tmp_path}/config",
                   f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={server}"],
                  **quiet),
          running([unpacked("prometheus-node-exporter", "prometheus-node-exporter"),
                   "--collector.disable-defaults", "--collector.textfile",
                   f"--collector.textfile.directory={tmp_path}",
                   f"--web.listen-address={exporter}"], **quiet),
          running(workload("holders", "two", 60_000)) as holders,
          running([PXTOP, *options, "--interval", 0.05, "-o", path, "-p", holders.pid])):
        wait_until(path.exists)
        versions = set()
        while len(versions) < 20:
            with path.open() as file:
                versions.add(os.fstat(file.fileno()).st_mtime_ns)
                text = file.read()
            assert text.endswith("\n") and "TYPE pxtop_threads_delay_seconds_total" in text
        promtool_check(text)
        waits = 'pxtop_lock_wait_seconds_total{caller=~".+",type="futex"}'
        wait_until(lambda: sum(ask(server, f"increase({waits}[2s])")) > 0.1)
        assert ask(server, f"sum(resets({waits}[1m]))") == [0]
        assert ask(server, "max_over_time(node_textfile_scrape_error[1m])") == [0]
