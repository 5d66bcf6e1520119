/*
 * Registration of the store module, and how to recognise its tables.
 */
#ifndef TD_STORE_STORE_H
#define TD_STORE_STORE_H

#include "access/tableam.h"
#include "utils/rel.h"

/* The callbacks of the access method, set by the layer that implements them. */
extern const TableAmRoutine *td_store_routine;

static inline bool
td_store_is_table(Relation rel)
{
	return rel->rd_tableam != NULL && rel->rd_tableam == td_store_routine;
}

extern void td_store_init(void);

#endif
