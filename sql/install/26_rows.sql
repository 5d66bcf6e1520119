-- On the PE: dead rows that say where an update has sent a row of a distributed table
-- (src/dispatch/row_trail.h).
CREATE MATERIALIZED VIEW tdext.trail_registry USING heap AS
SELECT 0::oid AS relid, '(0,0)'::tid AS old_place, '(0,0)'::tid AS new_place WHERE tdext.registry();
CREATE INDEX ON tdext.trail_registry (relid, old_place);
