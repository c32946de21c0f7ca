"""One file per pass, what they share, and the pipeline that runs them."""
