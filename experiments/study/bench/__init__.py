"""The measurements of `make bench`. Each runs in a new process."""
