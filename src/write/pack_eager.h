/*
 * tdext.debug_pack_at_commit: each transaction packs the tables that it wrote to, so that any test
 * suite exercises packed rows.
 */
#ifndef TD_WRITE_PACK_EAGER_H
#define TD_WRITE_PACK_EAGER_H

#include "utils/relcache.h"

extern void td_pack_eager_init(void);

/* Call after writing a row to the delta. */
extern void td_pack_eager_note(Relation rel);

#endif
