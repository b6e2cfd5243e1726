"""The command line: options, progress, the summary and exit statuses."""
