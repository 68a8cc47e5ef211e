-- Grain: that of names, without the hidden ones. Every view but those of bills is built on this.
-- sort_key  decides which of two models comes first in a match
create or replace view _store.labels as
select * exclude (is_hidden), (name, version, measurement_number) as sort_key
from _store.names
where not is_hidden;
