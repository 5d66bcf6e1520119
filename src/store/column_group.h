/*
 * Reading the records of a ROW group.  Its columns share one reader, and so one decoded batch.
 */
#ifndef TD_STORE_COLUMN_GROUP_H
#define TD_STORE_COLUMN_GROUP_H

#include "src/codec/record.h"

typedef struct TdRowGroup TdRowGroup;

/* Allocates, then and later, in the context that is current now. */
extern TdRowGroup *td_group_open(TdSlice chunk, uint32 rows);

/* A field of the i-th of the rows.  Its bytes are valid until the next call. */
extern TdField td_group_field(TdRowGroup *group, TdRows rows, uint32 i, int member);

extern const char *td_group_encoding_name(const TdRowGroup *group);

#endif
