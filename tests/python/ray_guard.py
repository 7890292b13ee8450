"""Runs a script, and lets it start a Ray cluster only under settings that keep Ray from reaching other machines.

Usage: python ray_guard.py SCRIPT ARGUMENTS. Its last line of output lists the addresses of the cluster's sockets.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import ray

# isort: split
import psutil  # Ray brings its own.

start, stop = ray.init, ray.shutdown


def guarded_init(address=None, **options):
    settings = {
        "a cluster of its own": address == "local",
        "statistics off": os.environ.get("RAY_USAGE_STATS_ENABLED") == "0",
        "loopback for Ray's processes": os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0",
        "loopback for this one": not ray._private.ray_constants.ENABLE_RAY_CLUSTER,
        # Without this file Ray asks the clouds' metadata servers where it is, even if its statistics are off.
        "a bootstrap file": Path("~/ray_bootstrap_config.yaml").expanduser().exists(),
    }
    if not all(settings.values()):
        raise AssertionError(
            f"Ray was not started, for want of {[name for name, is_so in settings.items() if not is_so]}"
        )
    return start(address, **options)


def list_and_stop():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    ours = {process.pid for process in processes}
    sockets = [socket for socket in psutil.net_connections() if socket.pid in ours]
    addresses = {socket.laddr.ip for socket in sockets} | {socket.raddr.ip for socket in sockets if socket.raddr}
    stop()
    print(json.dumps(sorted({address.removeprefix("::ffff:") for address in addresses})))


if __name__ == "__main__":
    ray.init, ray.shutdown = guarded_init, list_and_stop
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
