"""Dehazing pictures, folders and videos."""

DEFAULT = "veil"
METHODS = {
    DEFAULT: "jink's own",
    "published": "the eagle's ON and OFF retina, with its paper's constants",
    "dark-channel": "the dark channel at omega 0.7, with a guided filter",
}
# The other two keep some 60 bytes for each pixel.
MAX_MEGAPIXELS = {DEFAULT: 250, "published": 64, "dark-channel": 64}
