"""Runs four tasks, and runs again any that is preempted or lost with its node.

Usage: HEDDLE_URL=… HEDDLE_TOKEN=… python3 app_master.py
"""

import http.client
import json
import os
import random
import sys
import time
import urllib.error
import urllib.request
import uuid

APPS = f"{os.environ['HEDDLE_URL']}/v1/clusters/{os.environ.get('HEDDLE_CLUSTER', 'default')}/apps"


def post(path, token, body):
    """Every call is safe to repeat, so one that meets an outage is sent again unchanged."""
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": str(uuid.uuid4())}
    request = urllib.request.Request(APPS + path, json.dumps(body).encode(), headers)
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code != 429 and error.code < 502:
                sys.exit(json.load(error)["detail"])
            time.sleep(float(error.headers.get("Retry-After", 1)))
        except (OSError, http.client.HTTPException) as error:
            print(f"{error}; trying again", file=sys.stderr)
            time.sleep(random.uniform(0.5, 2))


app = post("", os.environ["HEDDLE_TOKEN"], {"name": "words"})
counts = {word: 1 for word in ["warp", "weft", "reed", "shuttle"]}
asks = [{"id": word, "resources": {"cpu": 0.5}, "launch": {"command": ["echo", word]}} for word in counts]
left, failure = len(counts), None
reply = {"seq": 0, "cursor": 0}

while left > 0 and not failure:
    call = {"ack": reply["cursor"], "waitMs": 20000}
    if asks:
        call.update(seq=reply["seq"] + 1, asks=asks)
    reply = post(f"/{app['id']}/allocate", app["token"], call)
    asks = []
    for event in reply["events"]:
        if event.get("reason") in ("preempted", "drained", "nodeLost"):
            word = event["ask"]
            counts[word] += 1
            asks.append({"id": word, "count": counts[word]})
        elif event.get("reason") == "exited" and event.get("exitCode") == 0:
            left -= 1
        elif event["type"] in ("finished", "rejected"):
            failure = event

status = "failed" if failure else "succeeded"
post(f"/{app['id']}/finish", app["token"], {"status": status})
print(app["id"], status)
if failure:
    sys.exit(json.dumps(failure))
