"""Publishes a durable event, with nothing but pyzmq and json: python plain_publisher.py BUS_URL TOPIC JSON

`mnemobus status --json` shows the URL.
"""

import json
import sys
import uuid

import zmq

url, topic, body = sys.argv[1:]
event = {"topic": topic, "envelope": {"id": uuid.uuid4().hex, "source": "plain"}, "body": json.loads(body)}

with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
    socket.linger = 0
    socket.connect(url)
    # Sending again is safe: the broker ignores an id that it has.
    for _ in range(10):
        socket.send_json({"op": "commit", "ref": 1, "events": [event]})
        if socket.poll(2000):
            break
    else:
        sys.exit(f"No broker answered at {url}.")
    result = socket.recv_json()

if failure := result["error"] or result["value"].get(event["envelope"]["id"]):
    sys.exit(failure["message"])
print(event["envelope"]["id"])
