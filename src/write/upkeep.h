/*
 * Background upkeep: a launcher that visits each database in turn with a short-lived worker.
 */
#ifndef TD_WRITE_UPKEEP_H
#define TD_WRITE_UPKEEP_H

/* tdext.upkeep_min_rows: a delta with fewer live rows is left as it is. */
extern int td_upkeep_min_rows;

/* tdext.upkeep_naptime, in milliseconds. */
extern int td_upkeep_naptime;

/* Registers the launcher and settings; called once, when the server preloads the library. */
extern void td_upkeep_init(void);

#endif
