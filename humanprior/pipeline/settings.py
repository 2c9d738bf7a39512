"""The params that belong to no one stage."""

from humanprior.io.settings import Count, Positive, Settings


class Download(Settings):
    timeout_s: Positive = 60
    attempts: Count = 4


class Cluster(Settings):
    scheduler: str | None = None
