"""Three kinds of fraud. Each is planned as episodes, which are then played out day by day."""

import numpy as np

from ringwatch.simulator.world import (
    COMPROMISED_MERCHANT,
    DAY,
    MULE_RING,
    ONLINE,
    STOLEN_CARD,
    Array,
    Payments,
    Random,
    World,
)

RING_SIZE = 6


class Episodes:
    """Spells that start evenly over the simulation, and before it, so that every day has its share."""

    def __init__(self, random: Random, days: int, at_once: float, shortest: int, longest: int) -> None:
        self.count = int(np.ceil(at_once * (days + longest) / ((shortest + longest) / 2)))
        self._start = np.linspace(-longest, days, self.count, endpoint=False).astype(int)
        self._end = self._start + random.integers(shortest, longest + 1, self.count)

    def active(self, day: int) -> Array:
        return np.flatnonzero((self._start <= day) & (day < self._end))


class StolenCards:
    """A burst of purchases at unfamiliar merchants, often from a device that other thefts used."""

    def __init__(self, world: World, random: Random, days: int) -> None:
        self._world, self._episodes = world, Episodes(random, days, 1 + world.accounts / 500, 1, 3)
        count = self._episodes.count
        self._victims = random.integers(world.accounts, size=count)
        # Thieves who work at about the same time share devices, which they retire after a few weeks.
        gang = np.arange(count) + random.integers(max(count * 20 // (days + 3), 1), size=count)
        self._devices = world.fresh_devices(random, 22 * count)[gang // 8]

    def payments(self, random: Random, day: int) -> Payments:
        active = self._episodes.active(day)
        sizes = 1 + random.poisson(1.5, len(active))
        cases = np.repeat(active, sizes)
        bought = self._world.purchases(
            random, self._victims[cases], self._world.any_merchants(random, len(cases)), 0.7
        )
        burst = np.repeat(random.integers(DAY, size=len(active)), sizes) + random.integers(
            7200, size=len(cases)
        )
        own_device = (bought.channel == ONLINE) & (random.random(len(cases)) < 0.8)
        return bought._replace(
            second=burst % DAY,
            device=np.where(own_device, self._devices[cases], bought.device),
            amount=bought.amount * np.where(random.random(len(cases)) < 0.2, 0.1, 2.2),
            kind=np.full(len(cases), STOLEN_CARD),
            case=cases,
        )


class CompromisedMerchants:
    """For a few weeks a small merchant charges cards for nothing, in ordinary amounts."""

    def __init__(self, world: World, random: Random, days: int) -> None:
        self._world, self._episodes = world, Episodes(random, days, 1 + world.accounts / 700, 15, 35)
        self._merchants = random.integers(world.merchants, size=self._episodes.count)

    def payments(self, random: Random, day: int) -> Payments:
        active = self._episodes.active(day)
        cases = np.repeat(active, random.poisson(2.5, len(active)))
        victims = random.integers(self._world.accounts, size=len(cases))
        charged = self._world.purchases(random, victims, self._merchants[cases], online=0.4)
        return charged._replace(kind=np.full(len(cases), COMPROMISED_MERCHANT), case=cases)


class MuleRings:
    """A victim's money hops through the ring within hours. Mules keep up their ordinary lives as cover."""

    def __init__(self, world: World, random: Random, days: int) -> None:
        self._world, self._episodes = world, Episodes(random, days, 1 + world.accounts / 1000, 15, 35)
        self._mules = random.integers(world.accounts, size=(self._episodes.count, RING_SIZE))
        self._devices = world.fresh_devices(random, self._episodes.count)

    def payments(self, random: Random, day: int) -> Payments:
        active = self._episodes.active(day)
        rings = np.repeat(active, random.poisson(0.8, len(active)))
        mules = random.permuted(self._mules[rings], axis=1)
        # Some chains come back to their first mule.
        mules[:, 3] = np.where(random.random(len(rings)) < 0.3, mules[:, 0], mules[:, 3])
        path = np.column_stack([random.integers(self._world.accounts, size=len(rings)), mules[:, :4]])
        first = self._world.transfers(random, path[:, 0], path[:, 1])
        chain, hop = np.nonzero(np.arange(4) < random.integers(2, 5, (len(rings), 1)))
        waits = random.integers(120, 5400, (len(rings), 4)).cumsum(1)
        moved = self._world.transfers(random, path[chain, hop], path[chain, hop + 1])
        return moved._replace(
            second=first.second[chain] * 3 // 4 + waits[chain, hop],
            device=np.where(random.random(len(chain)) < 0.25, self._devices[rings[chain]], moved.device),
            amount=1.8 * first.amount[chain] * 0.96**hop,
            kind=np.full(len(chain), MULE_RING),
            case=rings[chain],
        )
