"""Users' pixels, however they lie, as a batch on a device."""
