"""mtjudge does not install pandas, so the processes that tests start must do without it."""

raise ModuleNotFoundError("No module named 'pandas'", name="pandas")
