"""From any amount of a build's output to the lines that can show why it failed."""
