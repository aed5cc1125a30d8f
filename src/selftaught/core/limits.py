"""The largest inputs that are accepted. docs/data.md states them."""

MAX_PICTURE_PIXELS = 120_000_000  # in one image, before resizing
MAX_MODEL_SIDE = 512  # the model sees at most this many pixels, squared
MAX_ARRAY_IMAGES = 50_000_000
MAX_ARRAY_BYTES = 10**12
MAX_CLASSES = 1000
MAX_DETAIL = 65_536  # patches an image
MAX_UPLOAD_BYTES = 2**26  # of one request to `serve`

TOO_LARGE = f"it has over {MAX_PICTURE_PIXELS:,} pixels. Cut it into parts"
