"""A warehouse and a payment service that only write to the run's log."""

from typing import Any

from falaj.contract.context import Context


def reserve(inputs: dict[str, Any], ctx: Context) -> dict[str, str]:
    ctx.log(f"Reserved the stock for order {inputs['order']}.")
    return {"reservation": f"stock-{inputs['order']}"}


def release(data: dict[str, str], ctx: Context) -> None:
    ctx.log(f"Released {data['reservation']}.")


def charge(inputs: dict[str, Any], ctx: Context) -> dict[str, str]:
    ctx.log(f"Charged {inputs['amount']} for order {inputs['order']}.")
    return {"payment": f"payment-{inputs['order']}"}


def refund(data: dict[str, str], ctx: Context) -> None:
    ctx.log(f"Refunded {data['payment']}.")
