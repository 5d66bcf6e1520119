/*
 * Which code runs each kind of plan node.
 */
#ifndef TD_EXEC_METHODS_H
#define TD_EXEC_METHODS_H

#include "src/exec/operator.h"

extern const TdSourceMethods td_values_methods;
extern const TdSourceMethods td_feed_methods;
extern const TdSourceMethods td_shards_scan_methods;

extern const TdOperatorMethods td_select_methods;
extern const TdOperatorMethods td_project_methods;
extern const TdOperatorMethods td_expand_methods;
extern const TdOperatorMethods td_repeat_methods;
extern const TdOperatorMethods td_number_methods;
extern const TdOperatorMethods td_probe_methods;

extern const TdSpoolMethods td_row_spool_methods;
extern const TdSpoolMethods td_scalar_spool_methods;
extern const TdSpoolMethods td_join_spool_methods;
extern const TdSpoolMethods td_group_spool_methods;
extern const TdSpoolMethods td_exchange_spool_methods;
extern const TdSpoolMethods td_inbox_spool_methods;
extern const TdSpoolMethods td_gather_spool_methods;
extern const TdSpoolMethods td_sieve_spool_methods;

extern const TdSourceMethods *td_methods_of_source(const TdPlan *plan, const TdNode *source);
extern const TdOperatorMethods *td_methods_of_operator(const TdNode *node);
extern const TdSpoolMethods *td_methods_of_spool(const TdSpool *spool);

/* The value of a complete scalar spool; it lasts as long as the run. */
extern Datum td_scalar_spool_value(const TdSite *site, bool *is_null);
extern bool td_scalar_spool_overflowed(const TdSite *site);

/* All chunks of a complete inbox spool, end to end. */
extern StringInfo td_inbox_spool_bytes(const TdSite *site);

/* Of a complete sieve spool, as td_join_sieve() gives them. */
extern const TdSieve *td_sieve_spool_sieve(const TdSite *site, TdKeyOps **key);

#endif
