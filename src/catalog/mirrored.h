/*
 * The PE's list of the users' objects that nodes have mirrors of.
 */
#ifndef TD_CATALOG_MIRRORED_H
#define TD_CATALOG_MIRRORED_H

#include "nodes/pg_list.h"

typedef struct TdMirrored
{
	Oid class;
	Oid object;
	uint64 fingerprint; /* of the description that the mirrors match */
	bool outdated;		/* recorded before pg_upgrade, which keeps the OIDs of types only */
} TdMirrored;

/*
 * Both are cached, read-only, and valid until the transaction ends.  The second is NULL for an
 * object without a mirror, and passes over what is outdated.
 */
extern List *td_mirrored_list(void);
extern const TdMirrored *td_mirrored_find(Oid class, Oid object);

/* Records a mirror, or with a fingerprint of 0 forgets it, and makes that visible. */
extern void td_mirrored_set(Oid class, Oid object, uint64 fingerprint);

/* Whether a node has missed a change of mirrors while it was down.  If so it must serve nothing. */
extern bool td_mirrored_lags(int node);
extern void td_mirrored_set_lag(int node, bool lags);

#endif
