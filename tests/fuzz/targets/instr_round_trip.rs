#![no_main]

pgokit_fuzz::target!(instr_round_trip);
