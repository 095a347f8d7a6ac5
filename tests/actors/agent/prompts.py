"""Reads what the scripted model was sent."""


def results_in(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def task_of(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"][-1]
