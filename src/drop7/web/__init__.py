"""The playground: a local web server, and the pages in static/."""
