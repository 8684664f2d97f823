"""When keys are equal, and how they are ordered. Pure, no I/O."""
