"""Statistics over stored results that the views cannot give: ratings, comparisons and audits."""
