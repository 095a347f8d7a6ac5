"""Prints events, with nothing but pyzmq and json: python plain_listener.py EVENTS_URL [TOPIC...]

`mnemobus status` shows the URL.
"""

import json
import sys

import zmq

url, *topics = sys.argv[1:]
with zmq.Context() as context, context.socket(zmq.SUB) as socket:
    socket.connect(url)
    # A subscription matches by prefix, so it includes the dot that ends a topic.
    for prefix in [f"{topic}." for topic in topics] or [""]:
        socket.subscribe(prefix)
    while True:
        topic, envelope, body = socket.recv_multipart()
        event = {"topic": topic.decode()[:-1], "envelope": json.loads(envelope), "body": json.loads(body)}
        print(json.dumps(event), flush=True)
