/*
 * Which PE a node obeys.  Once a promoted standby has reached a node, that refuses the old PE.
 */
#ifndef TD_BYNET_REIGN_H
#define TD_BYNET_REIGN_H

#include "src/catalog/member.h"

/* This server's, as a PE. */
extern TdReign td_reign_own(void);

/*
 * On a node, for a PE that says hello.  Raises an error if a later one has been here.  If this one
 * is the later, it ends the links of the one before, and returns when they are gone.
 */
extern void td_reign_admit(TdReign reign);

#endif
