"""The ``pfa-gym`` command, and the parts of it that the scripts share."""
