"""Data that is read a chunk at a time: streams, and Dask collections."""
