"""Decides whether an answer can be trusted, and says why not in plain words."""

import cv2
import numpy as np

from odcore.features import Sample
from odcore.locators.base import Finding

OK_CONFIDENCE = 0.9

_RETINA_LOGIT = 1.0
_NOT_RETINA_LOGIT = -1.5


def judge(sample: Sample, finding: Finding, retina: float, single_field: bool) -> tuple[str, str]:
    """The status and the reason. `retina` is the finder's logit: no method is `ok` without its support."""
    if finding.no_disc:
        return "no_disc", _flaw(sample, retina) or "the disc is out of view or hidden"
    if not single_field:
        return "review", _flaw(sample, retina) or "not one camera field: a stereo pair or a montage"
    if retina < _RETINA_LOGIT:
        return "review", _flaw(sample, retina) or "may not be a retinal photograph"
    if finding.confidence >= OK_CONFIDENCE:
        return "ok", ""
    return "review", "two candidates" if finding.rival > 0.15 else _flaw(sample, retina) or "the disc is indistinct"


def _flaw(sample: Sample, retina: float) -> str | None:
    """The plainest thing wrong with the picture as a whole."""
    colours = sample.pixels[2::4, 2::4][sample.inside]
    if np.ptp(colours, axis=0).max() < 4:
        return "a blank picture"
    if np.median(colours.max(axis=1)) < 30:
        return "too dark"
    detail = np.abs(sample.grey - cv2.GaussianBlur(sample.grey, (0, 0), 2))[sample.inside]
    sharp = np.percentile(detail, 90) > 0.012 * (np.median(colours[:, 1]) + 10)
    if retina < _NOT_RETINA_LOGIT:
        return "not a retinal photograph" if sharp else "blurred, or not a retinal photograph"
    if np.median(colours[:, 1]) > 225:
        return "overexposed"
    return None if sharp else "blurred"
