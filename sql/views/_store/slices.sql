-- Grain: one row per (bench_id, slice, part, question_key, turn).
-- The ways to cut a bench, so that a figure is defined once for all of them.
-- slice  all, category, tag, turn, or sound: all but the questions with a wrong reference
-- part   the category, the tag or the turn; else empty
create or replace view _store.slices as
select
    bench_id, question_key, turn, category, slice,
    unnest(case slice
        when 'category' then [category]
        when 'tag' then list_distinct(tags)
        when 'turn' then [turn::varchar]
        else ['']
    end) as part
from _store.bench_turns
join _store.methods using (bench_id)
cross join (values ('all'), ('category'), ('tag'), ('turn'), ('sound')) as kinds(slice)
where slice <> 'sound' or not list_contains(wrong_references, question_id);
