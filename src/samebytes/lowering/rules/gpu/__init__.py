"""The `gpu` dialect: what a thread asks of the device, and what threads do together."""
