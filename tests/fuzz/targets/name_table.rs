#![no_main]

pgokit_fuzz::target!(name_table);
