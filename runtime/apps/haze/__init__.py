"""Dehazing of pictures, folders and videos. The table of methods is here, where `--help` reads it quickly."""

DEFAULT = "veil"
METHODS = {
    DEFAULT: "jink's own",
    "published": "the eagle's ON and OFF retina, with its paper's constants",
    "dark-channel": "the dark channel at omega 0.7, with a guided filter",
}
# The published methods need about 60 bytes for each pixel.
MAX_MEGAPIXELS = {DEFAULT: 250, "published": 64, "dark-channel": 64}
