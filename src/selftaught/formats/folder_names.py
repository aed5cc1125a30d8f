"""Names that people give to folders, and what they usually stand for."""

import re

MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
WHEN_OR_WHERE = re.compile(
    r"(?i)((19|20)\d\d[-_. ]?(0\d|1[0-2])([-_. ]?[0-3]\d)?|\d\d?[-_.]\d\d?[-_.]\d{2,4})([-_. T].*)?"
    rf"|(\d\d?[-_. ]?)?({MONTH})[-_. ,]*\d{{2,4}}"
    rf"|(19|20)\d\d([-_ ]?[wq]\d\d?|[-_ ]({MONTH}))?"
    r"|[1-9]\d\d([a-z][a-z_\d]{4}|(?-i:_[A-Z_\d]{4}))|dcim|camera( roll)?|new folder.*"
    r"|val|validation|inbox|incoming|to[-_ ]?(sort|do)|new[-_ ]?(images|photos|pictures|data)"
    r"|(week|wk|kw|day|month|batch|lot|run|shift|session|site|station|cam|camera|line|card|upload"
    r"|fold|export|import|scan|part|patient|subject|video|clip)[-_. ]?(\d+|[-_. ][a-z])([-_. ].*)?"
)
GOOD = (
    "good",
    "ok",
    "okay",
    "normal",
    "pass",
    "passed",
    "defectfree",
    "nodefect",
    "nondefective",
    "io",
)
# How a picture was taken or kept, or which of many things it shows.
VIEW = re.compile(
    r"(?i)(top|bottom|side|front|back|rear|left|right|day|night|in(door|side)s?|out(door|side)s?"
    r"|near|far|close[-_ ]?up|raw|rgb|original|edited|cropped|augmented|old|new)s?([-_ ]?view)?"
    r"|\d+x?"
)


def is_good(name: str) -> bool:
    return re.sub(r"[\W_\d]", "", name.lower()).removesuffix("front") in GOOD
