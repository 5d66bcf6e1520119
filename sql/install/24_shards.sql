-- On the PE: a row for each shell.  The fingerprint is that of the description which its shards
-- match, and 0 while they are not made yet.
CREATE SEQUENCE tdext.storage_ids;
CREATE MATERIALIZED VIEW tdext.placement_registry USING heap AS
SELECT 0::oid AS relid, 0::bigint AS storage, 0 AS layout, ''::name AS map, 0::bigint AS fingerprint,
       false AS fallback
WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.placement_registry (relid);
CREATE INDEX placement_by_storage ON tdext.placement_registry (storage);

-- On the PE: users' objects of which nodes have a mirror, and the system whose OIDs those are.
CREATE MATERIALIZED VIEW tdext.mirror_registry USING heap AS
SELECT 0::oid AS class, 0::oid AS object, 0::bigint AS fingerprint, 0::bigint AS system
WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.mirror_registry (class, object);

-- On the PE: the nodes that have missed a change of mirrors.  One may be listed twice.
CREATE MATERIALIZED VIEW tdext.lag_registry USING heap AS SELECT 0 AS node WHERE tdext.registry();
CREATE INDEX ON tdext.lag_registry (node);

-- On a node: its shards, their indexes and its mirrors, by what the PE calls them.
CREATE MATERIALIZED VIEW tdext.twin_registry USING heap AS
SELECT 0::oid AS class, 0::oid AS scope, 0::bigint AS origin, 0::oid AS object
WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.twin_registry (class, scope, origin);
