/*
 * The settings that follow a session to the nodes.  They have a version, and are sent when a node
 * may not have that one.
 */
#ifndef TD_TXN_SETTINGS_H
#define TD_TXN_SETTINGS_H

#include "lib/stringinfo.h"

extern void td_shipped_init(void);

/* On the PE.  `known` is the version that the node has, or 0; returns the one that it will have. */
extern uint32 td_shipped_put(StringInfo message, uint32 known);

/* On a node, where a rollback undoes settings, so that they must be made again. */
extern void td_shipped_apply(StringInfo message);
extern void td_shipped_note_rollback(void);

#endif
