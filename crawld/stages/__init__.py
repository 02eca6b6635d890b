"""One file for each greenlet or pool handler. `crawld.engine` makes them and starts them."""
