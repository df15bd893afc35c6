//! Sample profiles, as AutoFDO and CSSPGO use them.
