/*
 * What a move asks of the nodes.  courier.c writes the requests.
 */
#ifndef TD_DISPATCH_MOVE_SERVICE_H
#define TD_DISPATCH_MOVE_SERVICE_H

/* Called once, when the library is loaded. */
extern void td_moveservice_init(void);

#endif
