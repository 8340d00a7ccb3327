"""Sends a server on loopback 20 requests of 5 tokens, one at a time, once it is up. The argument is its port."""

import contextlib
import json
import sys
import time
import urllib.request

address = f"http://127.0.0.1:{sys.argv[1]}"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for _ in range(600):
    with contextlib.suppress(OSError):
        direct.open(f"{address}/health", timeout=2)
        break
    time.sleep(0.5)
for request in range(20):
    body = {"prompt": [3 + request] * 4, "max_tokens": 5, "ignore_eos": True, "return_token_ids": True}
    headers = {"Content-Type": "application/json"}
    direct.open(urllib.request.Request(f"{address}/v1/completions", json.dumps(body).encode(), headers), timeout=120)
