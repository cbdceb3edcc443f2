"""The time of day that ends rankrun's lines about restarts, stalls and the end."""

import re

TIME = r" \[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\]"


def without_times(text):
    return re.sub(TIME, "", text)
