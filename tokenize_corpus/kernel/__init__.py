"""The C++ kernel of the fast engine: buffers in, buffers out."""
