"""Taking and printing the figures of bench.py."""

import statistics

HEADING = f"{'':<46}{'rankrun':>12}{'peer':>13}{'':<11}{'ratio':>9}   target"


def medians(measures, rounds):
    """Runs the candidates in turn, so that a slow spell of the machine hits all alike."""
    table = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*table)]


def print_row(title, ours, peer="", theirs=None, ratio="", target="", met=None):
    theirs = "" if theirs is None else f"{theirs:,.1f}"
    verdict = "" if met is None else f"{target}: {'met' if met else 'MISSED'}"
    print(f"{title:<46}{ours:>12,.1f}{theirs:>13} {peer:<10}{ratio:>9}   {verdict}".rstrip(),
          flush=True)


def print_gain(title, ours, theirs, target=None, peer="torchrun", more_is_better=False):
    """The ratio is how many times better rankrun is."""
    ratio = ours / theirs if more_is_better else theirs / ours
    print_row(title, ours, peer, theirs, f"{ratio:,.2f}x", f"{target}x or more",
              target and ratio >= target)
