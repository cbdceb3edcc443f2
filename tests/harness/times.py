"""The time of day that ends rankrun's lines about restarts, stalls and the end."""

TIME = r" \[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\]"
