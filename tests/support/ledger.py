"""A record of the calls made, kept outside the engine."""


def note(ctx, path):
    with open(path, "a") as ledger:
        ledger.write(f"{ctx.step}\n")
