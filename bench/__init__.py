"""Benchmarks of weft beside other runtimes."""

import os
import sys

# These send telemetry as soon as they are imported, unless these are set by then.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ["VIRTUAL_ENV"] = sys.prefix  # So that weft's backends load the same libraries as the peers.
