"""Ordered events and a command with a reply. List it in [actors] plugins, or run it: python orders.py"""

from mnemobus.bus import Actor, on, run_actors
from mnemobus.schemas import Command, Event


class OrderPlaced(Event):
    order_by = "customer"

    customer: str
    prices: dict[str, int]


class ChargeCard(Command[str]):
    customer: str
    amount: int


class OrderPaid(Event):
    receipts: list[str]


class Checkout(Actor):
    start_from = "oldest"

    @on
    async def pay(self, order: OrderPlaced) -> None:
        # If this runs again after a crash, each finished charge returns its first receipt.
        receipts = [
            await self.ask(ChargeCard(order.customer, price), step=f"item:{item}")
            for item, price in order.prices.items()
        ]
        await self.publish(OrderPaid(receipts))


class Payments(Actor):
    @on
    async def charge(self, command: ChargeCard) -> str:
        # Give a real payment service this id as its idempotency key: it is the same on every delivery.
        return f"receipt-{self.envelope.id}"


if __name__ == "__main__":
    run_actors(Payments(), Checkout())
