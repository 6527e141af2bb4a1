//! Decoding predictive streams on the device.
