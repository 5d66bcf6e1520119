/*
 * A second view of shared buffers, which has huge pages without any set-up.
 */
#ifndef TD_STORE_VIEW_H
#define TD_STORE_VIEW_H

#include "storage/bufmgr.h"

extern void td_view_init(void);

/* The same bytes as BufferGetPage(), perhaps at another address.  For reading only. */
extern Page td_view_page(Buffer buffer);

#endif
