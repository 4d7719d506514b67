"""The `plus` recipe's settings and network inputs."""
