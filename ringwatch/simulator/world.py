"""The accounts, merchants and devices of a simulation, and how they behave when nothing is wrong."""

from typing import NamedTuple

import numpy as np

Array = np.ndarray
Random = np.random.Generator

DAY = 86_400
IN_STORE, ONLINE, TRANSFER = range(3)
NO_DEVICE = -1
GENUINE, STOLEN_CARD, COMPROMISED_MERCHANT, MULE_RING = range(4)
HOURLY_TRAFFIC = np.array([3, 2, 1, 1, 1, 2, 4, 6, 8, 9, 9, 10, 12, 11, 9, 9, 10, 12, 12, 11, 9, 7, 5, 4])
FAVOURITES = 6
CONTACTS = 3


class Payments(NamedTuple):
    """`second` counts from the day's start. `case` numbers the episode within its `kind` of fraud."""

    second: Array
    account: Array
    counterparty: Array
    channel: Array
    device: Array
    amount: Array
    kind: Array
    case: Array

    @classmethod
    def of(cls, **columns: Array | int) -> "Payments":
        """Scalars are repeated for every payment."""
        given = {"kind": GENUINE, "case": 0} | columns
        return cls(*np.broadcast_arrays(*(given[name] for name in cls._fields)))

    @classmethod
    def join(cls, *parts: "Payments") -> "Payments":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def draw(random: Random, cumulative: Array, size: int | tuple[int, ...]) -> Array:
    """Indices in proportion to the weights whose running total is given."""
    return np.searchsorted(cumulative, random.random(size) * cumulative[-1])


def times_of_day(random: Random, count: int) -> Array:
    return draw(random, HOURLY_TRAFFIC.cumsum(), count) * 3600 + random.integers(3600, size=count)


class World:
    """Accounts are numbered from 0 and merchants after them, in one space of parties."""

    def __init__(self, rows_per_day: int, random: Random) -> None:
        self.accounts, self.merchants = max(rows_per_day, 50), max(rows_per_day // 5, 20)
        self.activity = random.lognormal(0, 1, self.accounts).cumsum()
        self.popularity = random.permutation(np.arange(1, self.merchants + 1) ** -0.9).cumsum()
        self.spend = random.lognormal(3.3, 0.6, self.accounts)
        self.price = random.lognormal(0, 0.4, self.merchants)
        self.category = random.zipf(1.6, self.merchants) % 12
        self.favourites = draw(random, self.popularity, (self.accounts, FAVOURITES))
        self.contacts = draw(random, self.activity, (self.accounts, CONTACTS))
        # Households share a device; a few public ones, numbered after theirs, serve many accounts.
        self.device = random.integers(self.accounts, size=self.accounts)

    def any_merchants(self, random: Random, count: int) -> Array:
        return draw(random, self.popularity, count)

    def fresh_devices(self, random: Random, count: int) -> Array:
        return random.integers(2**32, 2**44, count)

    def purchases(self, random: Random, accounts: Array, merchants: Array, online: float) -> Payments:
        count = len(accounts)
        channel = np.where(random.random(count) < online, ONLINE, IN_STORE)
        return Payments.of(
            second=times_of_day(random, count),
            account=accounts,
            counterparty=self.accounts + merchants,
            channel=channel,
            device=np.where(channel == ONLINE, self._usual_devices(random, accounts), NO_DEVICE),
            amount=self.spend[accounts] * self.price[merchants] * random.lognormal(0, 0.7, count),
        )

    def transfers(self, random: Random, senders: Array, receivers: Array) -> Payments:
        return Payments.of(
            second=times_of_day(random, len(senders)),
            account=senders,
            counterparty=receivers,
            channel=TRANSFER,
            device=self._usual_devices(random, senders),
            amount=3 * self.spend[senders] * random.lognormal(0, 1.1, len(senders)),
        )

    def ordinary_day(self, random: Random, rows: int) -> Payments:
        """Habits, and also the sprees and the passed-on transfers that look like fraud."""
        buyers = draw(random, self.activity, int(0.8 * rows))
        merchants = self.favourites[buyers, random.integers(FAVOURITES, size=len(buyers))]
        exploring = random.random(len(buyers)) < 0.2
        merchants[exploring] = self.any_merchants(random, int(exploring.sum()))

        travellers = np.repeat(random.integers(self.accounts, size=rows // 100), 4)
        sprees = self.purchases(random, travellers, self.any_merchants(random, len(travellers)), online=0.6)
        new_phone = np.repeat(self.fresh_devices(random, len(travellers) // 4), 4)
        sprees = sprees._replace(
            device=np.where((sprees.channel == ONLINE) & (new_phone % 3 == 0), new_phone, sprees.device)
        )

        senders = draw(random, self.activity, int(0.13 * rows))
        sent = self.transfers(random, senders, self._payees(random, senders))
        passing = sent.counterparty[: len(senders) // 8]
        passed_on = self.transfers(random, passing, self._payees(random, passing))._replace(
            second=np.minimum(
                sent.second[: len(passing)] + random.integers(60, 14_400, len(passing)), DAY - 1
            ),
            amount=sent.amount[: len(passing)] * random.uniform(0.5, 1, len(passing)),
        )
        return Payments.join(self.purchases(random, buyers, merchants, online=0.4), sprees, sent, passed_on)

    def _payees(self, random: Random, senders: Array) -> Array:
        contacts = self.contacts[senders, random.integers(CONTACTS, size=len(senders))]
        return np.where(
            random.random(len(senders)) < 0.15, draw(random, self.activity, len(senders)), contacts
        )

    def _usual_devices(self, random: Random, accounts: Array) -> Array:
        public = self.accounts + random.zipf(1.3, len(accounts)) % self.accounts
        occasion = random.random(len(accounts))
        fresh = self.fresh_devices(random, len(accounts))
        return np.select([occasion < 0.05, occasion < 0.1], [public, fresh], self.device[accounts])
