"""Transcripts of other agents, and a few skills that fit together."""

import json

from mnemobus.schemas.graph import Run

SHOP = '''
from mnemobus.actors.skills import SkillError, skill

@skill(effects="read", examples=["look up order {number}"])
def find_order(number: int) -> dict:
    """Look an order up by its number."""
    if number > 900:
        raise SkillError(f"Order {number} is not in /srv/orders/{number}.json")
    return {"buyer": {"email": f"buyer{number}@example.com"}, "total": number * 2}

@skill(effects="external", examples=["notify the buyer"])
def notify(address: str, channel: str = "mail") -> str:
    """Notify somebody."""
    return f"told {address} by {channel}"

@skill(effects="external", examples=["refund the money"])
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"
'''


def call(tool, **arguments):
    return tool, json.dumps(arguments)


def transcript(*calls, request="Please help"):
    """Each call is a tool's name, or a name with its arguments and result."""
    messages = [{"role": "user", "content": request}]
    for made in calls:
        name, arguments, result = (made, {}, "fine") if isinstance(made, str) else made
        function = {"name": name, "arguments": json.dumps(arguments)}
        messages += [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "c", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    return [*messages, {"role": "assistant", "content": "Done."}]


def run_of(name, *calls, success=True, request="Please help"):
    return Run(id=f"run:{name}", session=name, messages=tuple(transcript(*calls, request=request)), success=success)


def refunding(number):
    """What a model says to refund an order."""
    return [
        [call("find-order", number=number)],
        [call("refund", amount=2 * number)],
        [call("notify", address=f"buyer{number}@example.com", channel="sms")],
        "It is refunded.",
    ]
