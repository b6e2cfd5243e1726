"""Executors decide only who does the work: this process, worker processes or a Dask cluster."""
