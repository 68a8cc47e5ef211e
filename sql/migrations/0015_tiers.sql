-- The service tier that a reply is priced at, and what that took off the standard price.
alter table _store.replies add column service_tier varchar;
alter table _store.replies add column tier_saving_usd double;
