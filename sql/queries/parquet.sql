-- name: views
-- Each public view, with its name in quotes, and whether it has a column `bench`.
select table_name, '"' || replace(table_name, '"', '""') || '"', bool_or(column_name = 'bench')
from information_schema.columns where table_schema = 'main' group by all order by all

-- name: rows
from query_table($view) order by all

-- name: rows_of_bench
from query_table($view) where bench = $bench order by all
