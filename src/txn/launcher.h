/*
 * The launcher, which keeps a resolver running for each database that has nodes.
 * It runs only while there is such a database.
 */
#ifndef TD_TXN_LAUNCHER_H
#define TD_TXN_LAUNCHER_H

extern void td_launcher_init(void);

/* The current database has nodes.  None of these raises an error. */
extern void td_launcher_want_resolver(void);

/* Makes the database's resolver, if it has one, begin a round. */
extern void td_launcher_wake_resolver(void);

/*
 * For the resolver.  Each round opens with the first.  If it finds no nodes, the second says
 * whether the resolver may end.
 */
extern void td_launcher_check_in(void);
extern bool td_launcher_retire(void);

/* Whether the resolver has been woken since its round began. */
extern bool td_launcher_is_woken(void);

/* The resolver has found nodes, and will stay. */
extern void td_launcher_settle(void);

#endif
