"""A bounded, seeded fuzzer for everything that csvm reads: `make fuzz`."""
