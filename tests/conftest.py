import signal

# A shell ignores Ctrl-C for jobs in the background, and the tests that send it would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)
