"""``shiftmatch info``: what is installed, and how it will run here."""

import platform

from shiftmatch import __version__
from shiftmatch.cli import options, terminal


def info(as_json: options.Json = False) -> None:
    """Show the version, instruction set and threads.

    \b
    Example:
      shiftmatch info --json
    """
    from importlib.metadata import version

    from shiftmatch.kernels.gaussian import instruction_set
    from shiftmatch.kernels.threads import thread_count

    facts = {
        "version": __version__,
        "instruction_set": instruction_set(),
        "threads": thread_count(),
        "platform": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    if as_json:
        terminal.say_json(facts)
    else:
        for name, value in facts.items():
            terminal.say(f"{name.replace('_', ' '):<17}{value}")
