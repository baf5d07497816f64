"""What a fork server imports once, set up as the command would set it up."""

import matplotlib.figure  # noqa: F401

from wavenet.system import machine, tf_startup

machine.reuse_freed_memory()
tf_startup.set_up_tensorflow()
tf_startup.import_tensorflow()
