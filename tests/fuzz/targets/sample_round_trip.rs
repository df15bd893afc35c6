#![no_main]

pgokit_fuzz::target!(sample_round_trip);
