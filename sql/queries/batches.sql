-- name: uploads_to_delete
-- The files of closed batches that a provider may still keep.
select batch_key, upload_id from _store.batches
where upload_id is not null and calls is null and submitted_at > $since
    and list_contains($callers::int[], caller_id)
order by submitted_at desc;

-- name: open
-- For each model and judge, the calls that are out in batches, and the most that they may cost.
-- Without a price the worst case is stored as 0.
select
    role, version_label as name,
    sum(len(json_keys(calls)))::bigint as open_batch_calls,
    if(bool_and(worst_usd > 0), sum(worst_usd), null) as open_batch_usd
from _store.batches join _store.labels on id = caller_id
where calls is not null
group by role, version_label;
