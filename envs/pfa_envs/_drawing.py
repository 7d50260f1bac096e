"""Drawing on RGB arrays with NumPy alone. A pixel's position is column + i·row."""

import numpy as np

from pfa_envs._types import Image, Points

Colour = tuple[int, int, int]

BACKGROUND = (24, 27, 33)
TEXT = (230, 232, 236)
SENSOR = (255, 200, 60)
BODY = (40, 120, 235)
ALARM = (225, 60, 50)

# Each glyph is five rows of five pixels; a base-32 digit holds the bits of one row.
_CHARACTERS = "ABCDEFGHIJKLMNOPRSTUVWXY0123456789+-./ "
_BITMAPS = (
    "ehvhh uhuhu fgggf uhhhu vgugv vgugg fgjhf hhvhh e444e 111he hisih ggggv hrlhh hpljh "
    "ehhhe uhugg uhuih fge1u v4444 hhhhe hhha4 hhlrh ha4ah ha444 ehhhe 4c44e u1egv u1e1u "
    "iiv22 vgu1u eguhe v1244 ehehe ehf1e 04e40 00e00 00004 1248g 00000"
)
_GLYPHS = dict(zip(_CHARACTERS, _BITMAPS.split(), strict=True))


def blank(height: int, width: int) -> Image:
    """Return a frame of the background colour."""
    return np.full((height, width, 3), BACKGROUND, dtype=np.uint8)


def write(image: Image, text: str, top: int, left: int, colour: Colour = TEXT) -> None:
    """Write one line in capitals 10 pixels high, 12 pixels to a character."""
    rows = np.array([[int(row, 32) for row in _GLYPHS[glyph]] for glyph in text.upper()])
    bits = (rows.T[:, :, None] >> np.arange(5, -1, -1)) & 1
    y, x = np.nonzero(bits.reshape(5, -1).repeat(2, axis=0).repeat(2, axis=1))
    _plot(image, left + x + 1j * (top + y), colour)


def draw_lines(image: Image, start: complex, ends: Points, colour: Colour) -> None:
    """Draw a line from `start` to each of `ends`."""
    steps = np.linspace(0, 1, 2 + int(np.abs(ends - start).max()))
    _plot(image, start + np.outer(steps, ends - start), colour)


def draw_discs(image: Image, centres: Points | complex, radius: float, colour: Colour) -> None:
    """Draw a filled circle around each of `centres`."""
    span = np.arange(-int(radius), int(radius) + 1)
    offsets = span + 1j * span[:, None]
    _plot(image, np.add.outer(np.round(centres), offsets[np.abs(offsets) <= radius]), colour)


def paste(target: Image, picture: Image) -> None:
    """Stretch a grey or RGB `picture` over `target`, keeping its pixels sharp."""
    rows, columns = (
        np.arange(target.shape[i]) * picture.shape[i] // target.shape[i] for i in (0, 1)
    )
    target[:] = picture[rows][:, columns]


def _plot(image: Image, pixels: Points, colour: Colour) -> None:
    x, y = np.rint(pixels.real).astype(int), np.rint(pixels.imag).astype(int)
    inside = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
    image[y[inside], x[inside]] = colour
