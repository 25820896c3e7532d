"""bosal, a terminal coding agent that you can test.

The command line is the public interface. The modules under this package are internal.
"""

__version__ = "0.1.0"
