"""One module a command: each joins the stages into a job."""
