-- expert_3 is in the group expert. A voter who is only a number or a hash is anonymous.
create or replace macro _voter_group(voter) as case
    when regexp_full_match(voter, '\d+|[\da-f-]{16,}') then 'anonymous'
    else regexp_replace(voter, '[_ -]\d+$', '')
end;
