"""Counting what each call costs, and asking beforehand whether it may be made."""

from decimal import Decimal
from math import ceil

from falaj.contract.context import Context
from falaj.contract.results import Cost
from falaj.steps.models.connections import ModelConnection, Price
from falaj.steps.models.errors import UnknownPriceError
from falaj.steps.models.messages import Asked, Question, Reply, Said, Tokens
from falaj.steps.models.prices import Tariff, given_tariff, listed_tariff

# English has about four. Too high a guess is the safer one under a limit.
_BYTES_PER_TOKEN = 3
_TOKENS_PER_ATTACHMENT = 1500


class Meter:
    def __init__(
        self, connection: ModelConnection, model: str, price: Price | None, ctx: Context
    ) -> None:
        self._connection, self._model, self._ctx = connection, model, ctx
        given = connection.prices.get(model) or price
        self._given = given and given_tariff(given)
        self._listed: dict[str, Tariff | None] = {}
        self._has_limit = True
        self._warned: set[str] = set()
        self._left: Decimal | None = None
        self._dearest: Decimal | None = None
        self._spent, self._unreported = Decimal(0), Cost()
        self.reports_late = False
        """Its owner calls `report`, so that many calls share one commit."""

    def _tariff(self, answered_as: str | None = None) -> Tariff | None:
        """An Azure deployment's name may say nothing, but its reply names the model."""
        if self._given:
            return self._given
        for name in filter(None, (answered_as, self._model)):
            if name not in self._listed:
                self._listed[name] = listed_tariff(self._connection, name)
            if self._listed[name]:
                return self._listed[name]
        return None

    async def check(self) -> None:
        """Raises if no call may be made."""
        while self._has_limit:
            # The answer leaves out whatever is reported while it is on its way.
            reported = self._spent - self._unreported.usd
            left = await self._ctx.check_budget()
            self._has_limit = left is not None
            self._left = left and left - (self._spent - reported)
            if self._left is None or self._left > 0:
                break
            self.report()
        if self._has_limit and self._tariff() is None:
            raise UnknownPriceError(
                f"The run has a 'max_cost_usd', and the price of {self._model!r} is not known, so "
                f"it was not called. {self._how_to_price}"
            )

    def has_room_beside(self, calls: int) -> bool:
        """Under a limit, the calls under way count as if each were the dearest so far."""
        if self._left is None or self._dearest is None:
            return not self._has_limit
        return calls * self._dearest < self._left

    @property
    def _how_to_price(self) -> str:
        return (
            "Give the step 'price: {input: …, output: …}' in dollars for a million tokens, or add "
            f"{self._model!r} to the connection's 'prices'."
        )

    def count(self, question: Question, reply: Reply) -> None:
        tokens = reply.tokens
        if tokens is None or reply.stop is None:
            self._warn("The service did not count a call's tokens, so they are estimated.")
            guess = _estimated(question, reply)
            tokens = Tokens(tokens.input, max(tokens.output, guess.output)) if tokens else guess
        tariff = self._tariff(reply.model)
        if tariff is None:
            self._warn(f"{self._model!r} has no known price and counts as $0. {self._how_to_price}")
        usd = tariff(tokens) if tariff else Decimal(0)
        self._dearest, self._left = max(usd, self._dearest or usd), self._left and self._left - usd
        self._spent += usd
        self._unreported += Cost(usd, tokens.input, tokens.output)
        if not self.reports_late:
            self.report()

    def report(self) -> None:
        cost, self._unreported = self._unreported, Cost()
        if cost != Cost():
            self._ctx.add_cost(cost.usd, cost.input_tokens, cost.output_tokens)

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._ctx.log.warning(text)


def _estimated(question: Question, reply: Reply) -> Tokens:
    read, attachments = [question.instructions, *map(str, question.tools)], 0
    for message in question.messages:
        read += [message.text, *map(str, message.calls if isinstance(message, Said) else ())]
        attachments += len(message.attachments) if isinstance(message, Asked) else 0
    written = [*reply.parts, reply.refusal, *(call.arguments for call in reply.calls.values())]
    return Tokens(_tokens_in(read) + attachments * _TOKENS_PER_ATTACHMENT, _tokens_in(written))


def _tokens_in(texts: list[str]) -> int:
    return ceil(sum(len(text.encode()) for text in texts) / _BYTES_PER_TOKEN)
