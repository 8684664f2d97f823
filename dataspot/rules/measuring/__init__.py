"""The parts of `measure`: what a value is compared with, and how that is judged and worded."""
