"""The row that every photograph gets."""

from dataclasses import dataclass

STATUSES = ("ok", "review", "no_disc", "error")


@dataclass(frozen=True, kw_only=True)
class Result:
    """Places are in pixels of the photograph as displayed: origin top left, pixel centres at whole numbers."""

    path: str | None = None
    status: str
    """`ok`; `review` (a best guess that a person should check); `no_disc`; or `error`."""
    reason: str | None = None
    disc_x: float | None = None
    disc_y: float | None = None
    disc_radius: float | None = None
    confidence: float | None = None
    """The calibrated probability that the centre is within one disc radius of the truth."""
    fovea_x: float | None = None
    fovea_y: float | None = None
    eye: str | None = None
    width: int | None = None
    height: int | None = None
    method: str
    model: str
