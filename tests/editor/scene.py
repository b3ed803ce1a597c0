"""A workspace with something to show on every page, and short ways to use those pages."""

from tests.support.paths import EXAMPLES

ARABIC = "هل نرد المبلغ للعميل في مسقط (الطلب 1042)؟"
MARKUP = '<img src="x" onerror="alert(1)">'

REFUNDS = """\
name: refunds
description: Refund an order once someone has agreed.
inputs:
  question: {type: string, description: What the approver is asked.}
  amount: {type: number, minimum: 0, default: 25}
steps:
  review:
    uses: approval
    with:
      message: "{{ inputs.question }}"
      form:
        type: object
        required: [account]
        properties:
          account: {enum: [goodwill, damage]}
          note: {type: string}
  refund:
    uses: value
    needs: review.approved
    with: {value: "{{ inputs.amount }} from {{ steps.review.form.account }}"}
  decline: {uses: value, needs: review.rejected, with: {value: Declined}}
triggers:
  complaint:
    event: order.disputed
    if: "{{ event.total > 0 }}"
    inputs: {question: "Refund order {{ event.id }}?"}
  api: {endpoint: refunds}
  mondays: {cron: "0 7 * * 1", inputs: {question: "Refund the late orders?"}}
"""

CHILD = {"name": "translate", "steps": {"text": {"uses": "value", "with": {"value": "مرحبا"}}}}


def summarise(item, ctx):
    ctx.log(f"Read the ticket {item}.")
    ctx.add_cost(usd="0.02")
    if item == 57:
        raise ValueError("The ticket 57 has no text.")
    return {"ticket": item}


def tickets(count):
    summary = {"uses": "call", "with": {"function": f"{__name__}:summarise"}}
    steps = {
        "each": {
            "uses": "for_each",
            "with": {"items": list(range(count)), "on_item_error": "collect"},
            "steps": {"summarise": summary},
        },
        "translate": {"uses": "pipeline", "needs": "each", "with": {"pipeline": CHILD}},
        "escalate": {"uses": "value", "needs": "each", "if": "{{ false }}", "with": {"value": 1}},
    }
    return {"name": "tickets", "steps": steps}


def publish_refunds(server, default=25):
    file = server.home.parent / "refunds.yaml"
    file.write_text(REFUNDS.replace("default: 25", f"default: {default}"), encoding="utf-8")
    return server.engine.publish(file)


def furnish(server):
    """Gives the paths of the pages that have an id in them."""
    engine = server.engine
    publish_refunds(server)
    publish_refunds(server, default=40)
    engine.save_draft("refunds", REFUNDS)
    engine.protect_environment("production")
    engine.promote("refunds", source="development", target="production", by="release")
    engine.emit("order.disputed", {"id": 7, "total": 0})
    engine.emit("order.disputed", {"id": 8, "total": 12})
    engine.set_secret("signing", "It's a Secret to Everybody")
    engine.set_variable("regions", ["مسقط", "Nizwa"])
    engine.set_throttle("mail", concurrency=2, rate=10)
    engine.set_connection("shop", "http", {"base_url": "https://shop.example.com"})
    engine.set_member("group:finance", "operator")
    saga = EXAMPLES / "order-saga/pipeline.yaml"
    shipping = engine.run(saga, {"order": "1042", "amount": 90}, key="order-1042")
    declined = engine.reject(engine.run(saga, {"order": "1043", "amount": 900}))
    asking = engine.run("refunds", {"question": ARABIC})
    few, many = engine.run(tickets(2)), engine.run(tickets(60))
    return {
        "signal": f"runs/{shipping.id}",
        "failed": f"runs/{declined.id}?step=declined",
        "logs": f"runs/{declined.id}?view=logs",
        "approval": f"runs/{asking.id}?view=values",
        "waterfall": f"runs/{many.id}?view=waterfall",
        "diff": f"runs/{few.id}/diff/{many.id}",
    }


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit(page, name, **fields):
    """Fills in the open dialog's fields, by their labels, and presses its button."""
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label, exact=True).fill(text)
    press(dialog, name)
