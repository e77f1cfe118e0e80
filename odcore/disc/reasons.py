"""The reasons for which a value of the `disc` measure is empty, with their thresholds."""

from odcore.stage import Reason

SMALLEST_DISC = 40
"""The least diameter of a disc that is measured, in pixels."""
MOST_BLUR = 0.09
"""The most blur at which a disc is measured, in disc radii. It is about a main vein's width."""
MOST_ERROR = 0.15
"""This is five times the error of a sound photograph, and more than the standard deviation between eyes."""
LEAST_DETAIL = 1.1
"""The least contrast on the disc at the scale of vessels, in levels of green. A clear disc has about 5."""
MOST_BURNT = 0.35
BURNT_RING = 0.7, 0.65
"""A ring in disc radii, and the share of it that may be burnt out. The network takes a wider white for the disc."""
MOST_BLUE = 0.9
"""The most blue, as a share of the red. A retina has about 0.3, and one behind a dense cataract 0.7."""
MOST_MOTTLING = 0.34
"""A retina has about 0.17, and one whose channels were each equalised about 0.45."""
SHARPEST_DETAIL = 0.7
"""The Laplacian of the crop, as a share of the disc's red. Vessels seldom reach 0.4, and a drawn line has over 1."""
MOST_TILT = 28
"""How far the fovea may lie off the disc's level, in degrees. A tilted head gives up to about 25."""
LEAST_PALLOR, SMALL_CUP = 0.04, 0.6
"""A cup that fills the disc leaves no rim to be paler than, so only a smaller ratio needs pallor."""
EDGE_MARGIN = 0.05
"""How far an outline must stay from the field's edge, in disc radii, since it would follow an edge that cuts it."""
FOVEA_RANGE, DISC_RANGE = (3000, 7000), (1000, 3000)
"""The distances from disc to fovea, and the widths of a disc, that are taken as possible, in µm."""
SURE_FOVEA = 0.9
MOST_OVAL = 1.05
DISC_SHAPES = 0.88, 1.22
"""A disc's height over its width. Over nine in ten lie within this, and about one in ten once stretched by a third."""

_OUTLINES, _CUP, _SCALE = "(disc|cup|rim)_.*", "(cup|rim)_.*", "microns_.*"


class DiscReason(Reason):
    """Why a value of the `disc` measure is empty."""

    NOT_OK = "the row is not ok", "`status` is not `ok`."
    NOT_COLOUR = "not a colour photograph", "It has one hue: grey, red-free or an angiogram.", _OUTLINES
    RECOLOURED = (
        "the colours are not those of a retina",
        f"Its blue is over {MOST_BLUE} of its red, or its hue is mottled, as after contrast normalisation or a swap of "
        "channels.",
        _OUTLINES,
    )
    TOO_SMALL = "the disc is too small", f"It is under {SMALLEST_DISC} pixels across.", _OUTLINES
    NO_OUTLINE = "no disc can be outlined at this centre", "No outline lies within its own radius of it.", _OUTLINES
    CUT_OFF = (
        "the disc is cut off by the edge of the picture",
        f"Its outline comes within {EDGE_MARGIN} radii of the field's edge.",
        _OUTLINES,
    )
    OVEREXPOSED = (
        "the disc is overexposed",
        f"Over {MOST_BURNT:.0%} of its edge is burnt out, or over {BURNT_RING[1]:.0%} of the ring at "
        f"{BURNT_RING[0]} radii.",
        _OUTLINES,
    )
    DRAWN_ON = "something is drawn on the disc", "It has lines that are sharper than any vessel.", _OUTLINES
    FLAT = "the disc is too blurred, hazy or dark", f"Its detail spans under {LEAST_DETAIL} grey levels.", _OUTLINES
    BLURRED = "the disc is too blurred", f"The blur is over {MOST_BLUR} disc radii.", _OUTLINES
    TURNED = "the picture is turned", f"The fovea lies over {MOST_TILT} degrees off the disc's level.", _CUP
    CUP_OVEREXPOSED = "the cup is overexposed", f"Over {MOST_BURNT:.0%} of the disc's middle is burnt out.", _CUP
    NO_CUP = (
        "no cup can be seen",
        f"The ratio would be under {SMALL_CUP}, and the cup is not {LEAST_PALLOR:.0%} paler than the rim.",
        _CUP,
    )
    UNCLEAR = (
        "the edge of the disc or its cup is too unclear",
        f"`cup_ratio_error` would be over {MOST_ERROR}.",
        _OUTLINES,
    )
    NO_EYE = "the eye is not known, so no side is nasal", "`eye` is empty.", "rim_(nasal|temporal)"
    NO_FOVEA = "no fovea was found", "`fovea_x` is empty.", "fovea_.*"
    WRONG_SPACING = (
        "the file's pixel spacing does not fit an eye, and was ignored",
        f"The fovea would not lie {FOVEA_RANGE[0]} to {FOVEA_RANGE[1]} µm from the disc or, without a sure fovea, "
        f"the disc would not be {DISC_RANGE[0]} to {DISC_RANGE[1]} µm wide.",
        "",
    )
    STRETCHED = (
        "the picture was resized out of shape",
        f"The camera's rim is over {MOST_OVAL} times as long as it is wide.",
        _SCALE,
    )
    NO_SCALE = "nothing gives a scale", "There is no fovea, and the file has no pixel spacing that fits.", _SCALE
    DOUBTFUL_FOVEA = "the fovea is too doubtful for a scale", f"`fovea_confidence` is under {SURE_FOVEA}.", _SCALE
    MAYBE_STRETCHED = (
        "the picture may have been resized out of shape",
        f"No rim is in view, and the disc has no outline {DISC_SHAPES[0]} to {DISC_SHAPES[1]} times as tall as wide.",
        _SCALE,
    )
