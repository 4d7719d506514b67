"""One module per command. The package `softgaz` exports the public functions."""
