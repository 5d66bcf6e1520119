/*
 * The cap on sessions that have links to nodes.
 */
#ifndef TD_BYNET_ADMISSION_H
#define TD_BYNET_ADMISSION_H

extern void td_admission_init(void);

/* Takes a place unless the session has one; waits for one, and raises 53300 if that takes long. */
extern void td_admission_enter(void);

/* At the end of a transaction: gives the place back, and returns false, if places are scarce. */
extern bool td_admission_stay(void);

/* How many connections a node takes. */
extern void td_admission_note_capacity(int node, int connections);

#endif
