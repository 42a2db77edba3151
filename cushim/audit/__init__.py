"""What the user-facing commands know: reading the log, known faults, and the machine's health."""
