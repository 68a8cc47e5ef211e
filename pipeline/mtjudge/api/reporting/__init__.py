"""The figures that the report shows. `mtjudge.report` makes the page of them."""
