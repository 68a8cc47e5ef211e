-- expert_3 is in the group expert. A voter who is only a number or a hash is anonymous.
-- The number in a model's name, as in gpt-4, is part of the name.
create or replace macro _voter_group(voter) as case
    when regexp_full_match(voter, '\d+|[\da-f-]{16,}') then 'anonymous'
    when regexp_matches(voter, '(?i)(gpt|claude|gemini|gemma|llama|palm|grok|qwen).*-\d+$')
        then voter
    else regexp_replace(voter, '[_ -]\d+$', '')
end;

-- A judge's verdicts are sometimes published as votes, as MT-Bench's are under the name gpt4_pair.
create or replace macro _is_model_voter(voter) as
regexp_matches(_voter_group(voter), '(?i)^(gpt-?|(claude|gemini|llama|qwen)-)\d');
