"""Write tokens in each output format, and put the files safely in place."""
