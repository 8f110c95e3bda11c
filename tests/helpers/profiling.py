"""Measures work by counting, since a clock would make tests depend on the machine."""

import cProfile


def python_calls(function, *args, **kwargs):
    """Returns how many calls of Python functions one call of `function` makes."""
    with cProfile.Profile(builtins=False) as profile:
        function(*args, **kwargs)
    return sum(entry.callcount for entry in profile.getstats())
